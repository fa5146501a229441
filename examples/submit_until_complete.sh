#!/usr/bin/env bash
# Submits a job as a Slurm array, and then again the ranks that have work left, until it is complete.
#
#   examples/submit_until_complete.sh WORLD_SIZE OUTPUT INPUT... --tokenizer T [other flags]
#
# Set Slurm's own options in its variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT.
set -euo pipefail
world_size=$1 output=$2
shift 2

printf -v command '%q ' streamtok encode "$@" --output "$output" --world-size "$world_size"
ranks="0-$((world_size - 1))"
for _ in $(seq "${ATTEMPTS:-10}"); do
    # A rank that fails or is pre-empted is in the next list, so the array's own status is ignored.
    printf '#!/usr/bin/env bash\nexec %s --rank "$SLURM_ARRAY_TASK_ID"\n' "$command" |
        sbatch --wait --array "$ranks" --cpus-per-task "${CPUS:-16}" || true
    streamtok status "$output"
    # The array is over, so a rank that still seems to run was killed.
    ranks=$(streamtok status "$output" --json | python -c '
import json, sys
status = json.load(sys.stdin)
killed = [rank["rank"] for rank in status["ranks"] if rank["state"] == "running"]
print(*[] if status["complete"] else sorted(status["submit_again"] + killed), sep=",")')
    [ -n "$ranks" ] || exec streamtok verify "$output"
done
echo "The job is still not complete: see the errors above" >&2
exit 1
