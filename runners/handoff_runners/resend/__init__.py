"""One recorded LLM call, sent again with the lost text put back. No tool is run and nothing is stored."""

from handoff_runners.resend.plan import Resend, first_resend, plan_resend
from handoff_runners.resend.send import Resent, send_again

__all__ = ["Resend", "Resent", "first_resend", "plan_resend", "send_again"]
