"""Every number that tunes the sampler. Steps and times are in posterior standard deviations."""

# The trajectory. A standard normal's period is 2 pi.
LONGEST_STEP = 1.7  # just over a quarter period, which makes a normal draw independent of the last
NORMAL_STEP = 1.68  # only a step that tuning holds at the longest is safe as a whole stride
STRIDE_TIME = 1.85  # a quarter period, and a margin for the longer periods of skewed tails
STRIDE_MARGIN = 0.9  # on the tuned step; a stride's end is taken or refused alone
MIN_STRIDES = 8  # that `max_tree_depth` must leave room for
LOOK_AHEAD = 0.575  # in strides; the U-turn is tested this far beyond each end
LONGEST_LOOK_AHEAD = 1.1  # as a time; its tangent must stay moderate
DIVERGENCE = 1000.0  # the rise in energy that counts as one, as in Stan

# Warm-up. Windows are in draws per chain.
CENTRING_WINDOWS = (15, 15)
METRIC_WINDOW = 16
LONG_METRIC_WINDOWS = (30, 60)
STEP_WINDOW = 20
SLOW_STEP = 0.35  # below this the posterior is far enough from normal for long windows to pay
WARMUP_DEPTH = 5  # shallow trees are enough to find the step and to correct the metric
GAIN_DECAY = 0.6  # the power of the draw's number in the Robbins-Monro search for the step
METRIC_BURN_IN = 0.2  # the share of a window that is left out of the metric
MIN_METRIC_DRAWS = 32  # over all chains; fewer leave the metric as it is
SHRINKAGE_DRAWS = 2  # for each dimension; so many draws give the correlations half their weight
LANCZOS_SIZE = 12  # the vectors in a block, and the blocks, that find a low-rank metric

# Retries.
TRIAL_SHARE = 1 / 6  # of a run, after which it may restart early
UNSTABLE_ENERGY = 100.0  # a rise that does so; it foretells a divergence, and is more common
MAX_EARLY_RESTARTS = 8
MAX_FAILURES = 3  # whole runs that may be thrown away
RESTART_STEP = 0.8  # a restart's step is at most this share of the one that failed
STUCK_SHARE = 0.05  # an effective size below this share of the draws calls for a restart
MAX_THINNING = 8
ESS_HEADROOM = 1.25  # a run with fewer draws than this many times the wanted size can't reach it

# Precision.
# The standard deviation of float32's error in the log density, over draws, that is let pass. It
# could move a mean by this many posterior standard deviations at most.
FLOAT32_TOLERANCE = 0.01
FLOAT32_CHAINS = (4, 8)  # the fewest and the most whose errors are compared

# Calls of the compiled program. Work is in multiplications.
GROUP_SIZES = (4, 8)  # chains that share each pass over the data; the larger, if it fills two
PARAMETER_WORK = 200  # the kernel's own, for each parameter
WORK_PER_CALL = 4 * 10**9  # about 0.2 s, which bounds the wait for Ctrl-C
INDIVISIBLE_WORK = 4 * 10**5  # XLA splits no smaller sum between threads, or so alters its rounding
MAX_PASSES = 2048  # points added in one call, for which random numbers are drawn beforehand
PASSES_PER_DRAW = 16  # as many are drawn for a short window
RECORD_CELLS, RECORD_DRAWS = 2**17, (32, 500)  # the size of a call's record, and its limits
USUAL_DEPTH = 10  # shallower trees share this one's program
REPORT_CELLS = 2**19  # of the draws that are brought to the user's units at once
