"""`tqa evaluate`, `tqa answer` and `tqa explain`: using a trained model."""

import argparse

from tqa_lib.cli.flags import Commands, add_format, add_workspace, path


def add_commands(commands: Commands) -> None:
    evaluate = _add(commands, "evaluate", "score a trained model on other lessons or another split")
    _add_data(evaluate)
    evaluate.add_argument(
        "--predictions",
        type=path,
        metavar="FILE",
        help="write each question's probabilities as JSON; done anyway where there is no key",
    )
    add_format(evaluate, ("text", "json"))
    evaluate.set_defaults(run=_evaluate)

    answer = _add(commands, "answer", "answer one question about a lesson of your own")
    _add_question(answer, required=True)
    add_format(answer, ("text", "json"))
    answer.set_defaults(run=_answer)

    explain = _add(commands, "explain", "draw what a model read for one question, as an HTML page")
    explain.add_argument(
        "id", nargs="?", metavar="QUESTION_ID", help="a question of --data, in place of --lesson"
    )
    _add_data(explain)
    _add_question(explain, required=False)
    explain.add_argument(
        "-o",
        "--output",
        type=path,
        default="explanation.html",
        metavar="FILE",
        help="(default: explanation.html)",
    )
    explain.set_defaults(run=_explain)


def _evaluate(args: argparse.Namespace) -> None:
    from tqa_lib.qa.commands.evaluate import evaluate

    evaluate(args)


def _answer(args: argparse.Namespace) -> None:
    from tqa_lib.qa.commands.answer import answer

    answer(args)


def _explain(args: argparse.Namespace) -> None:
    from tqa_lib.qa.commands.answer import explain

    explain(args)


def _add(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("reference", metavar="RUN", help="an MLflow run id, ROW or STUDY:ROW")
    add_workspace(parser)
    parser.add_argument(
        "--script", type=path, metavar="FILE", help="the sweep script of a model of your own"
    )
    return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="PATH",
        help="a folder, archive or JSON file, or `tqa` or `race` (default: the run's own data)",
    )
    parser.add_argument(
        "--split", help="(default: the run's own; with --data, val for TQA and test for RACE)"
    )


def _add_question(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--lesson",
        type=path,
        required=required,
        metavar="FILE",
        help="a text file with blank lines between its paragraphs",
    )
    parser.add_argument("--question", required=required, metavar="TEXT")
    parser.add_argument(
        "--choices",
        "--choice",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="2 to 7 of them (default: true false)",
    )
    parser.add_argument("--image", type=path, metavar="FILE", help="the question's diagram")
