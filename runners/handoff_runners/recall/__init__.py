from handoff_runners.resend import Resend as Recall
from handoff_runners.resend import Resent as Recalled
from handoff_runners.resend import plan_resend as plan_recall
from handoff_runners.resend import send_again as send_recall

__all__ = ["Recall", "Recalled", "plan_recall", "send_recall"]
