"""What the process that forks a command's workers imports. Nothing else may import this: it sets that process up."""

import signal

from hydroke_torch.process import set_up_this_process

# On Ctrl-C the command closes its workers, without their tracebacks.
signal.signal(signal.SIGINT, signal.SIG_IGN)
set_up_this_process()

import distributed  # noqa: E402, F401

import hydroke_torch.batch.folders  # noqa: E402, F401
