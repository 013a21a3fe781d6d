"""OpenSSH in each switch: one sshd for each connection to a loopback port, with the lab's own keys."""

from __future__ import annotations

import os
import socket
import subprocess
from pathlib import Path

from rocelab.errors import MachineError
from rocelab.runtime import linux, packages
from rocelab.runtime.sandbox import PATH, ROOT, TOOLS, Namespaces

USER = "admin"
MAX_SESSIONS = 64
_FOLDER = ROOT / "ssh"
_CONFIG = f"""\
HostKey {_FOLDER}/host_key
AuthorizedKeysFile {_FOLDER}/authorized_keys
AuthenticationMethods publickey
AllowUsers {USER}
PermitRootLogin prohibit-password
StrictModes no
UsePAM no
DisableForwarding yes
PrintMotd no
PrintLastLog no
LoginGraceTime 20
SetEnv PATH={PATH}
Subsystem sftp internal-sftp
"""


def obstacle() -> str | None:
    if os.geteuid():
        return "sshd needs root to separate privileges; use `rocelab connect`, or bring the lab up as root"
    if not (packages.find("sshd") and packages.find("ssh-keygen")):
        return "OpenSSH is missing; run `rocelab setup` to fetch it"
    return None


def make_keys(folder: Path, ports: dict[str, int]) -> tuple[str, str]:
    """Write the user's key and ssh_config. Returns the switches' private key and the user's public one."""
    for name in ("host_key", "id_ed25519"):
        command = [
            str(packages.find("ssh-keygen")),
            "-q",
            "-t",
            "ed25519",
            "-N",
            "",
            "-C",
            "",
            "-f",
            f"{folder}/{name}",
        ]
        done = subprocess.run(command, env=packages.environment(), capture_output=True, text=True, check=False)
        if done.returncode:
            raise MachineError(f"ssh-keygen failed: {done.stderr.strip()}")
    host_public = (folder / "host_key.pub").read_text()
    (folder / "known_hosts").write_text("".join(f"[127.0.0.1]:{port} {host_public}" for port in ports.values()))
    (folder / "ssh_config").write_text(
        "".join(f"Host {name}\n  Port {port}\n" for name, port in ports.items())
        + f"Host {' '.join(ports)}\n  HostName 127.0.0.1\n  User {USER}\n  IdentitiesOnly yes\n"
        + f'  IdentityFile "{folder}/id_ed25519"\n  UserKnownHostsFile "{folder}/known_hosts"\n'
    )
    return (folder / "host_key").read_text(), (folder / "id_ed25519.pub").read_text()


class SshServer:
    def __init__(self, host_key: str, authorized_key: str) -> None:
        _FOLDER.mkdir()
        (_FOLDER / "host_key").touch(0o600)
        (_FOLDER / "host_key").write_text(host_key)
        (_FOLDER / "authorized_keys").write_text(authorized_key)
        # Newer OpenSSH runs helpers from a path that is compiled in, where an unpacked copy does not lie.
        helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
        paths = {option: TOOLS / "usr/lib/openssh" / name for option, name in helpers.items()}
        extra = "".join(f"{option} {path}\n" for option, path in paths.items() if path.exists())
        (_FOLDER / "sshd_config").write_text(_CONFIG + extra)
        self.sessions: list[subprocess.Popen[bytes]] = []

    def accept(self, listener: socket.socket, node: Namespaces) -> None:
        self.sessions = [session for session in self.sessions if session.poll() is None]
        command = [str(packages.find("sshd", TOOLS)), "-i", "-e", "-f", f"{_FOLDER}/sshd_config"]
        with listener.accept()[0] as channel, (_FOLDER / "log").open("wb") as log:
            if len(self.sessions) < MAX_SESSIONS:
                self.sessions.append(node.spawn(command, packages.environment(TOOLS), log, _hide_logins, channel))


def _hide_logins() -> None:
    """sshd records each login in the host's wtmp and lastlog."""
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount_tmpfs(Path("/var/log"))
    Path("/var/log/lastlog").touch()
