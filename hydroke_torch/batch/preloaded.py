"""What the process that forks a command's workers imports. Nothing else may import this: it sets that process up."""

from hydroke_torch.process import set_up_this_process

set_up_this_process()

import distributed  # noqa: E402, F401

import hydroke_torch.batch.folders  # noqa: E402, F401
