"""From a state for each word to a logit for each span. Every network ends this way."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

_SPAN_SIZE = 64


class SpanScorer(nn.Module):
    """`longest_fitted` is in words. A longer span is scored as if it had that length."""

    def __init__(self, width: int, longest_fitted: int) -> None:
        super().__init__()
        self.longest_fitted = longest_fitted
        self.roles = nn.Linear(width, 3 * _SPAN_SIZE + 1)
        self.lengths = nn.Parameter(torch.zeros(longest_fitted, _SPAN_SIZE))
        self.logit = nn.Linear(_SPAN_SIZE, 1)
        nn.init.constant_(self.logit.bias, -4)

    def span_logits(self, states: Tensor, longest: int) -> Tensor:
        """Words x lengths: the logit of the span that begins at each word. Those that leave a sentence mean nothing."""
        as_first, as_last, as_member, continues = self.roles(states).split(_SPAN_SIZE, dim=1)
        count = len(as_first)
        past_the_end = (0, 0, 0, longest)
        as_last = pad(as_last, past_the_end)
        as_member = pad(as_member, past_the_end)
        # In half precision a sum of logits would have few digits, and many spans would tie.
        precise = torch.promote_types(states.dtype, torch.float32)
        continues = pad(logsigmoid(continues.to(precise)), past_the_end)

        member_sum = torch.zeros_like(as_first)
        holds_together = continues.new_zeros(count, 1)  # the log probability that each word continues the one before
        logits = []
        for length in range(1, longest + 1):
            last = slice(length - 1, length - 1 + count)
            member_sum = member_sum + as_member[last]
            if length > 1:
                holds_together = holds_together + continues[last]
            hidden = as_first + as_last[last]
            hidden.add_(member_sum, alpha=1 / length)
            hidden.add_(self.lengths[min(length, self.longest_fitted) - 1])
            logits.append(self.logit(hidden.relu_()) + holds_together)
        return torch.cat(logits, dim=1)
