"""Take the trials that an executor finishes, and hand them to the recorder."""

from collections.abc import Callable

from msgspec.structs import replace

from evaldeco.execute.trial import Job
from evaldeco.records.rows import Failure, Trial
from evaldeco.session.ledger import EvalLedger
from evaldeco.session.recorder import Recorder


class EvalSink:
    """Hand one eval's trials to the recorder."""

    def __init__(
        self, recorder: Recorder, ledger: EvalLedger, blocked: Callable[[Failure], None]
    ) -> None:
        self._recorder, self._ledger, self._blocked = recorder, ledger, blocked

    def finished(self, job: Job, trial: Trial) -> None:
        self._recorder.add(self._ledger, job.row.result, trial)

    def unscored(self, job: Job) -> None:
        if trial := job.trial:
            so_far = replace(trial, scores=dict(trial.scores))
            row = replace(job.row.result, trials=[so_far])
            self._recorder.add_unscored(self._ledger.plan.name, row)

    def blocked(self, timeout: Failure) -> None:
        self._blocked(timeout)


class RecheckSink(EvalSink):
    """Store trials apart from their rows, where they do not bias the run's scores."""

    def finished(self, job: Job, trial: Trial) -> None:
        job.trial = trial
        self._recorder.add_recheck(self._ledger.plan.name, job.row.result.position, trial)

    def unscored(self, job: Job) -> None:
        """Keep nothing, since a resumed run makes its own rechecks."""
