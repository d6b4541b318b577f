"""Notice a fork from a process in which TensorFlow has started."""

import os
import sys

_forked_from_tensorflow = False


def _note_fork() -> None:
    """In a new child, record whether it has inherited TensorFlow's runtime without its threads."""
    global _forked_from_tensorflow
    eager = sys.modules.get("tensorflow.python.eager.context")
    _forked_from_tensorflow = getattr(eager and eager.context_safe(), "_initialized", False)


def check_not_forked() -> None:
    """Refuse to sample where TensorFlow would wait for ever."""
    if _forked_from_tensorflow:
        raise RuntimeError(
            "This process was forked after TensorFlow had started, so a fit here would hang. Use "
            "joblib's default backend (loky), or multiprocessing.get_context('spawn')."
        )


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)
