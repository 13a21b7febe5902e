"""What the process that forks a command's workers imports. Nothing else may import this: it sets that process up."""

import signal

from hydroke_torch.process import set_up_this_process

signal.signal(
    signal.SIGINT, signal.SIG_IGN
)  # on Ctrl-C the command closes its workers, without their tracebacks
set_up_this_process()

import distributed  # noqa: E402, F401

import hydroke_torch.batch.folders  # noqa: E402, F401
