"""Machines that share nothing but a Python environment and a network with no way out.

Each has its own network, PID, mount and host-name namespaces, its own home and /tmp, and an sshd.
The PID namespace matters, because `ray stop` ends every Ray process that it can see.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil

from tests.lab import PATIENCE, ROOT
from tqa_lib.base.cache import cache_home

USER = "lab"
HOME = "/run/disk/home"
ADDRESSES = {
    "laptop": "203.0.113.1",
    "head": "203.0.113.10",
    "worker-1": "203.0.113.11",
    "worker-2": "203.0.113.12",
}

# The network has no route to a cloud's metadata service, and nothing should look for one.
_QUIET = {"AWS_EC2_METADATA_DISABLED": "true", "RAY_USAGE_STATS_ENABLED": "0"}

_SSHD = """\
HostKey /run/disk/home/.ssh/id_ed25519
PidFile none
StrictModes no
SetEnv {variables}
"""


class Host:
    def __init__(self, name, folder, key, **variables):
        self.name, self.address = name, ADDRESSES[name]
        self.disk = folder / name
        self.home = self.disk / "home"
        self._variables = _QUIET | variables
        self._process = None
        (self.disk / "tmp").mkdir(parents=True)
        (self.home / ".ssh").mkdir(parents=True)
        shutil.copy(key, self.home / ".ssh/id_ed25519")
        shutil.copy(f"{key}.pub", self.home / ".ssh/authorized_keys")
        (self.home / ".bashrc").touch()
        users = f"{USER}:*:0:0::{HOME}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n"
        (self.disk / "passwd").write_text(users)
        names = "".join(f"{address} {host}\n" for host, address in ADDRESSES.items())
        (self.disk / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        settings = " ".join(shlex.quote(f"{k}={v}") for k, v in self._variables.items())
        (self.disk / "sshd_config").write_text(_SSHD.format(variables=settings))

    def boot(self, switch, shared=()):
        """Start the host, and plug it into the bridge that `switch` holds.

        It sees the `shared` folders, as it would a network disk.
        """
        hidden = [self.disk.parent, ROOT, cache_home(), Path.home()]
        kept = [sys.base_prefix, sys.prefix, *shared]
        spaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--mount", "--uts"]
        script = Path(__file__).with_name("boot.sh")
        lists = [":".join(map(str, folders)) for folders in (hidden, kept)]
        self._process = psutil.Popen(
            ["unshare", *spaces, "bash", script, self.name, self.disk, *lists],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._process.stdout.readline() == b"up\n", f"{self.name} did not boot"
        self.pid = self._process.children()[0].pid
        self._switch = switch
        if switch is self:
            self._ip("link add eth0 type bridge")
        else:
            # A host keeps its hardware address, or its neighbours would call the old one.
            card = f"eth0 address 02:00:00:00:00:{self.address[-2:]} netns {self.pid}"
            switch._ip(f"link add {self.name} up master eth0 type veth peer name {card}")
        self._ip(f"address add {self.address}/24 dev eth0")
        self._ip("link set eth0 up")

    def cut_power(self):
        """The cable goes first, so that the others hear no more from the host, not even a reset."""
        self._switch._ip(f"link delete {self.name}")
        self.halt()

    def halt(self):
        if self._process and self._process.poll() is None:
            self._process.communicate()

    def start(self, command, **streams):
        """Start a command line in the home folder, as a user at the keyboard would."""
        variables = {"HOME": HOME, "USER": USER, "PATH": os.defpath, **self._variables}
        return psutil.Popen(
            [
                *(shutil.which("nsenter"), f"--target={self.pid}", "--net", "--pid", "--mount"),
                *("--uts", "bash", "-c", f"cd; . .bashrc; {command}"),
            ],
            env=variables,
            text=True,
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            | streams,
        )

    def run(self, command, status=0):
        """What a command line prints, on both streams."""
        process = self.start(command)
        output = process.communicate(timeout=PATIENCE)[0]
        assert process.returncode == status, f"{self.name}: {command}\n{output}"
        return output

    def notes(self, label):
        """The probe model's (seed, epoch, process, GPU) for each epoch begun here."""
        file = self.home / "notes"
        lines = file.read_text().splitlines() if file.exists() else []
        return [tuple(map(int, line.split()[1:])) for line in lines if line.split()[0] == label]

    def lend_packages(self, folder):
        """Make an environment with the packages of the one that runs the tests.

        Their folder is only put on the path. Its .pth files are not read, and with them goes any
        editable install of the checkout.
        """
        venv.create(self.home / folder, symlinks=True)
        packages = next((self.home / folder).glob("lib/*/site-packages"))
        (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
        for name in ("pip", "ray"):
            script = Path(shutil.copy(Path(sys.prefix, "bin", name), self.home / folder / "bin"))
            script.write_text(f"#!{HOME}/{folder}/bin/python\n{script.read_text()}")

    def _ip(self, arguments):
        command = ["nsenter", f"--target={self.pid}", "--net", "ip", *arguments.split()]
        subprocess.run(command, check=True)
