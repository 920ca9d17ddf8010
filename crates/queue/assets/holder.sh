# Holds a machine's slot for one job, with no connection to Jarvis. It starts in the job's folder.
#
# Files tell how far it is: granted, parcel.tar, started, and last of all ended, which says how.
. ./terms.sh
here=$(pwd -P) ending= group=

end() { echo "$1" >ended.new && mv ended.new ended; }

# Waits up to $1 tenths of a second for a test to pass.
await() {
  tenths=$1
  shift
  until "$@"; do
    [ $((tenths -= 1)) -ge 0 ] || return 1
    sleep 0.1 9>&-
  done
}
# A redirection would only move the locks aside, for the shell to put back later.
let_go() { exec 8>&- 9>&-; }
has_word() { [ -e parcel.tar ] || [ -e cancel ]; }
is_cleared() { [ ! -e "$here/terms.sh" ]; }
is_drained() { [ -e output.done ] && [ -e errors.done ]; }
printed() { echo $(($(wc -c <output) + $(wc -c <errors))); }

# A process that has left the job's group still has its pipes, or the mark beside them.
sweep() {
  [ -z "$group" ] || kill -s KILL -- "-$group"
  for link in $(find /proc/[0-9]*/fd -maxdepth 1 -lname "*/$key/pipe.*" -perm -u+w); do
    link=${link#/proc/}
    kill -s KILL "${link%%/*}"
  done
} 2>/dev/null

watch() {
  while sleep 1 && [ ! -e over ] && ! is_cleared; do
    if [ "$(printed)" -gt "$max_output" ]; then : >flooded; fi
    if [ -e cancel ] || [ -e flooded ]; then sweep; fi
  done
}

# A link that the job made must not bring other files of this machine along.
pack() (
  cd "work/$results_folder" || exit
  eval "set -- $fetch"
  for path; do
    shift
    case $(realpath -e -- "$path")/ in "$here/work/"*) set -- "$@" "$path" ;; esac
  done
  [ $# = 0 ] || tar cf - -- "$@" | head -c "$max_results" >"$here/results.tar"
) 2>/dev/null

run() {
  : >started
  mkdir -p "work/$results_folder" && mkfifo pipe.output pipe.errors && tar xof parcel.tar -C work 2>>said ||
    { ending=not_started; return; }
  rm -f parcel.tar
  for stream in output errors; do
    { let_go; cat <"pipe.$stream" >>"$stream"; : >"$stream.done"; } &
  done
  # `timeout` leads a group of its own, and holds the limit and the locks even if this script is killed.
  timeout -s KILL "$seconds" sh job.sh </dev/null >pipe.output 2>pipe.errors 7>pipe.mark &
  group=$!
  { let_go; watch; } &
  trap ': >cancel; sweep' TERM
  wait "$group" 2>/dev/null
  status=$?
  : >over
  sweep
  await 20 is_drained
  if [ -e flooded ] || [ "$(printed)" -gt "$max_output" ]; then ending=output_limit
  elif [ -s code ]; then ending="exited $(cat code)"
  elif [ -e cancel ]; then ending=cancelled
  elif [ $(($(date +%s) - began)) -ge "$seconds" ]; then ending=time_limit
  else ending="exited $status"
  fi
  pack
}

if [ "$kind" = ssh ]; then
  exec 8>>alive
  flock -w 2 8 && [ ! -e ended ] || exit 0
fi
if [ -e started ]; then
  # An earlier holder was killed, or the machine restarted.
  sweep
  if [ -s code ]; then ending="exited $(cat code)"; else ending=lost; fi
  pack
elif [ "$kind" = ssh ]; then
  # Another account may own the lock, and reading is enough to take it.
  { [ -e "$lock" ] || (umask 022 && : >>"$lock"); } 2>>said && [ -r "$lock" ] || { end not_started; exit; }
  exec 9<"$lock"
  until flock -w 1 9; do
    is_cleared && exit
    [ -e cancel ] && { end cancelled; exit; }
  done
  : >granted
  await "$copy_tenths" has_word || { rm -f granted; exit; }
fi
if [ -n "$ending" ]; then
  :
elif [ -e cancel ]; then
  ending=cancelled
else
  began=$(date +%s)
  run
fi
chmod -R u+rwX work 2>/dev/null
rm -rf work job.sh
end "$ending"
# The slot is held while the results are fetched. If nobody comes for them, they wait without it.
[ "$kind" != ssh ] || await "$fetch_tenths" is_cleared
