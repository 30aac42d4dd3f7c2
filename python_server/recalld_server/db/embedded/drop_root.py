"""A script that runs a program as another user: drop_root.py METHOD UID GID PROGRAM ARGUMENT...

It is a process of its own because a threaded server can't safely run code between fork and exec.
It imports only the standard library, and all of it before the user changes.
"""

import ctypes
import os
import sys

CAPABILITIES = {"read_anywhere": 2, "write_anywhere": 1}  # CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE

_PR_SET_SECUREBITS = 28
_PR_SET_NO_NEW_PRIVS = 38
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_RAISE = 2
_SECBIT_NO_SETUID_FIXUP = 1 << 2
_CAPABILITY_VERSION_3 = 0x20080522
_CLONE_NEWUSER = 0x10000000


def _libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")


def _prctl(option: int, first: int, second: int = 0) -> None:
    _libc("prctl", option, *map(ctypes.c_ulong, (first, second, 0, 0)))


def _switch_user(uid: int, gid: int) -> None:
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)


def _switch_user_keeping(capability: int, uid: int, gid: int) -> None:
    # This keeps capabilities across setuid(), and makes access() honour them too.
    _prctl(_PR_SET_SECUREBITS, _SECBIT_NO_SETUID_FIXUP)
    _switch_user(uid, gid)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    only = 1 << capability
    _libc("capset", header, (ctypes.c_uint32 * 6)(only, only, only, 0, 0, 0))
    # An ambient capability survives exec, and so reaches the programs that initdb runs.
    _prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, capability)


def _enter_user_namespace(uid: int, gid: int) -> None:
    maps = {"setgroups": "deny", "uid_map": f"{uid} 0 1", "gid_map": f"{gid} {os.getegid()} 1"}
    _libc("unshare", _CLONE_NEWUSER)
    for name, content in maps.items():
        descriptor = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(descriptor, content.encode())
        os.close(descriptor)


def main(method: str, uid: int, gid: int, command: list[str]) -> None:
    if method == "namespace":
        _enter_user_namespace(uid, gid)
    elif method in CAPABILITIES:
        _switch_user_keeping(CAPABILITIES[method], uid, gid)
    else:
        _switch_user(uid, gid)
    if sys.platform == "linux":
        _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
    except OSError as error:
        sys.exit(str(error))
