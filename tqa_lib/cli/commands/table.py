"""`tqa table`: a study's table from stored runs, or from an export."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from tqa_lib.base.errors import InputError
from tqa_lib.cli import flags
from tqa_lib.cli.shipped import SHIPPED, shipped
from tqa_lib.spec.study import Study

if TYPE_CHECKING:
    from tqa_lib.engine.plan.settings.overrides import Overrides
    from tqa_lib.engine.store.manifests import Manifest
    from tqa_lib.engine.store.workspace import Workspace
    from tqa_lib.report.results import Across, Results, RowResults


def add_commands(commands: flags.Commands) -> None:
    parser = commands.add_parser(
        "table",
        help="print a study's table from stored runs, without training",
        description="Without --data, --split or --set, the study as it was last run.",
    )
    parser.add_argument(
        "name", metavar="NAME", help="a shipped study, one of your own, or a file from tqa export"
    )
    flags.add_selection(parser)
    flags.add_workspace(parser)
    flags.add_format(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from tqa_lib.base.progress import console
    from tqa_lib.report.formats.render import render
    from tqa_lib.report.results import parts

    results = _narrowed(_exported(args) if _is_file(args) else _stored(args), args.across)
    print(render(results, args.format).rstrip("\n"))
    counts = ", ".join(
        f"{value}{'/' * bool(value)}{row.key} has {len(row.runs)}"
        for value, part in parts(results).items()
        for row in part.rows
        if len(row.runs) < (args.seeds or 0)
    )
    if counts:
        console.print(
            f"Fewer than the {args.seeds} seeds asked for: {counts}. This command trains nothing;"
            f" run the study with --seeds {args.seeds} for the rest.",
            style="yellow",
        )


def _is_file(args: argparse.Namespace) -> bool:
    """A study keeps its name even if a file here has it too."""
    from tqa_lib.engine.store.queries import study_names
    from tqa_lib.report.formats.export import SUFFIX

    name = args.name.lower()
    looks_so = name.endswith(SUFFIX) or (name not in SHIPPED and flags.path(args.name).is_file())
    return looks_so and args.name not in study_names(args.workspace)


def _exported(args: argparse.Namespace) -> "Results | Across":
    from tqa_lib.report.formats.export import read_export
    from tqa_lib.report.results import Across

    for flag in ("data", "split", "set", "config"):
        if getattr(args, flag):
            raise InputError(f"an export holds a single table, so --{flag} cannot choose another")
    results = read_export(flags.path(args.name))
    if isinstance(results, Across):
        results = replace(results, parts={k: _cut(v, args) for k, v in results.parts.items()})
    else:
        results = _cut(results, args)
    if not results.runs:
        raise InputError(f"{args.name} has no finished run of these rows and seeds")
    return results


def _cut(results: "Results", args: argparse.Namespace) -> "Results":
    """The rows and seeds that the flags ask for."""
    from tqa_lib.engine.plan.rows import pick
    from tqa_lib.report.results import TrialCounts

    keys = [row.key for row in results.rows]
    chosen = pick("row", args.rows, keys) if args.rows else keys
    rows = [row for row in results.rows if row.key in chosen]
    if args.seeds:
        rows = [_with_seeds(row, args.seeds) for row in rows]
    trials = {run.identity for row in rows for run in row.runs}
    return replace(results, rows=tuple(rows), trials=TrialCounts(reused=len(trials)))


def _with_seeds(row: "RowResults", count: int) -> "RowResults":
    present = {run.seed for run in row.runs}
    first = min([*present, *row.missing], default=0)
    seeds = range(first, first + count)
    missing = {s: row.missing.get(s, "not in the export") for s in seeds if s not in present}
    return replace(row, runs=tuple(run for run in row.runs if run.seed in seeds), missing=missing)


def _stored(args: argparse.Namespace) -> "Results | Across":
    from tqa_lib.engine.plan.rows import pick
    from tqa_lib.engine.store.queries import gather_table
    from tqa_lib.engine.store.workspace import Workspace

    workspace = Workspace(args.workspace)
    manifest = _manifest(workspace, args)
    rows = args.rows and pick("row", args.rows, [row.key for row in manifest.rows])
    results = gather_table(workspace, manifest, rows, args.seeds)
    if not results.runs:
        raise InputError(
            f"{manifest.name} has no finished run on {manifest.data.name} with these settings"
            f" in the workspace {workspace.root}"
        )
    return results


def _narrowed(results: "Results | Across", flag: list[str]) -> "Results | Across":
    """The groups of columns that `--across` names."""
    from tqa_lib.engine.plan.across import parse
    from tqa_lib.engine.plan.rows import pick
    from tqa_lib.report.results import Across

    if not flag:
        return results
    setting, values = parse(flag)
    if not isinstance(results, Across) or results.setting != setting:
        raise InputError(f"{results.name} was not last run across {setting}")
    chosen = pick(f"value of {setting}", values, list(results.parts))
    return Across(setting, {value: results.parts[value] for value in chosen})


def _manifest(workspace: "Workspace", args: argparse.Namespace) -> "Manifest":
    """The latest stored manifest that fits the flags, else a shipped study's as declared."""
    from tqa_lib.engine.plan.settings.overrides import Overrides
    from tqa_lib.engine.store.manifests import stored_manifests
    from tqa_lib.engine.store.queries import find_manifests

    overrides = Overrides.parse(args.config, args.set)
    stored = stored_manifests(workspace, args.name)
    study = shipped(args.name) if args.name.lower() in SHIPPED else None
    # A study of one's own may have taken a shipped one's name.
    if isinstance(study, Study) and (not stored or _is_of(study, stored[0])):
        return _shipped_manifest(study, workspace, overrides, args)
    for manifest in find_manifests(workspace, args.name, args.data, args.split):
        if not (args.set or args.config) or manifest.request == overrides.request():
            return manifest
    raise InputError(f"{args.name} has not been run with these settings")


def _shipped_manifest(
    study: Study, workspace: "Workspace", overrides: "Overrides", args: argparse.Namespace
) -> "Manifest":
    from tqa_lib.engine.plan.declaration import declare
    from tqa_lib.engine.plan.rows import variants
    from tqa_lib.engine.store.manifests import stored_manifests

    assert study.data
    stored = stored_manifests(workspace, study.name)
    # Its rows may all have been trained for another table, so the latest of any study will do.
    latest = [each for each in stored or stored_manifests(workspace) if _is_of(study, each)]
    named = args.data or args.split
    data = latest[0].data if latest and not named else study.data(args.data, args.split)
    if not (args.set or args.config):
        for manifest in stored:
            if (manifest.data.fingerprint, manifest.data.split) == (data.fingerprint, data.split):
                return manifest
    declared = declare(study, variants(study, overrides), data, overrides)
    return declared.stored(workspace) or declared


def _is_of(study: Study, manifest: "Manifest") -> bool:
    return any(row.model == study.model.name for row in manifest.rows)
