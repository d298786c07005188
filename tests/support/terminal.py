"""Running a command on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata


def on_terminal(command, columns=80, env=None, cwd=None):
    """Returns the exit status, and all that the command wrote to stdout and stderr."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", **(env or {})}
    streams = dict(stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs)
    with subprocess.Popen([str(word) for word in command], env=environment, cwd=cwd, **streams) as child:
        os.close(theirs)
        written = b""
        try:
            while block := os.read(ours, 65536):
                written += block
        except OSError:  # how Linux reports that the other end was closed
            pass
    os.close(ours)
    return child.returncode, written.decode().replace("\r\n", "\n")


def without_colour(text):
    return re.sub(r"\x1b\[\d+m", "", text)


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in line)
