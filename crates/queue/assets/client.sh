# What Jarvis runs on a machine. It comes after the job's terms, and one call of a function follows it.
#
# Each line that it prints is a word and its details. `output`, `errors` and `results` are followed by that many bytes.
usual_mask=$(umask)
umask 077
echo
echo jarvis-queue

refuse() {
  echo "refused $(printf %s "$1" | tr '\n' ' ')"
  exit
}

need() {
  for program; do
    command -v "$program" >/dev/null || refuse "the machine has no \`$program\`"
  done
}

need_tools() {
  need tar timeout realpath mkfifo
  if [ "$kind" = ssh ]; then need flock setsid; else need sbatch squeue scancel; fi
}

is_held() { [ -e alive ] && ! flock -n -s alive true; }

# Prints a file's bytes from $2 on, and leaves its length in $size.
pass_on() {
  size=$(($(wc -c <"$1")))
  [ "$size" -gt "$2" ] || return 0
  echo "${3:-$1} $((size - $2))"
  tail -c "+$(($2 + 1))" "$1" | head -c "$((size - $2))"
}

# What has come is trusted only if it is all there.
take_parcel() {
  echo send
  head -c "$parcel_bytes" >"parcel.$$"
  [ $(($(wc -c <"parcel.$$"))) = "$parcel_bytes" ] && mv "parcel.$$" parcel.tar || { rm -f "parcel.$$"; exit 1; }
}

in_slurm() { squeue -h -u "$(id -u)" -n "$key" -o '%T %r' 2>>said; }

submit() {
  [ -e parcel.tar ] || take_parcel
  # A connection may have been cut between handing the job over and noting that.
  [ -n "$(in_slurm)" ] || [ -e started ] || { printf '#!/bin/sh\nexec sh holder.sh\n' | (umask "$usual_mask" && call_sbatch) >/dev/null 2>said; } ||
    refuse "$(cat said)"
  : >submitted
  # Slurm takes a job that its partition will never run.
  case $(in_slurm) in *PartitionTimeLimit* | *PartitionConfig* | *PartitionNodeLimit*)
    why=$(in_slurm)
    scancel -u "$(id -u)" -n "$key"
    refuse "Slurm would never start it (${why#* }); ask for less with --timeout" ;;
  esac
}

look_at_ssh() {
  if is_held; then
    if [ -e granted ] && [ ! -e parcel.tar ] && [ ! -e started ]; then take_parcel; fi
  elif [ $((tick % 20)) = 0 ]; then
    rm -f granted
    (umask "$usual_mask" && setsid sh holder.sh </dev/null >/dev/null 2>&1 &)
  fi
}

look_at_slurm() {
  [ -e submitted ] || [ -e cancel ] || submit
  [ ! -e submitted ] || echo pending
  # The controller is asked seldom. A shared folder may show the job's last file only later.
  if [ $((tick % 20)) = 19 ] || [ -e cancel ]; then
    if state=$(in_slurm) && [ -z "$state" ]; then absences=$((absences + 1)); else absences=0; fi
    [ "$absences" -lt 3 ] || is_gone=yes
  fi
}

# Starts the job unless it has been started, and follows it to its end. $1 and $2 are how much of its output has come.
attend() {
  if [ ! -e "$folder/$key/terms.sh" ]; then
    [ -z "$was_sent" ] || { echo ended lost; exit; }
    need_tools
    [ -z "$jarvis" ] || command -v "$jarvis" >/dev/null ||
      refuse "this job needs Jarvis on the machine, which has no \`$jarvis\`; install it, or name it with \`jarvis\` in the machine's settings"
    problem=$(mkdir -p "$folder/$key" 2>&1 && cd "$folder/$key" && write_files 2>&1) || refuse "$problem"
  fi
  cd "$folder/$key" || exit
  output=$1 errors=$2 tick=0 absences=0 is_gone=
  while [ -e terms.sh ]; do
    [ -e ended ] || "look_at_$kind"
    ending=$(cat ended 2>/dev/null)
    [ ! -e started ] || echo running
    pass_on output "$output"
    output=$size
    pass_on errors "$errors"
    errors=$size
    if [ -n "$ending$is_gone" ]; then
      [ ! -e results.tar ] || pass_on results.tar 0 results
      [ "${ending%% *}" = exited ] || [ ! -s said ] || echo "said $(tail -c 500 said | tr '\n' ' ')"
      echo "ended ${ending:-lost}"
      exit
    fi
    # This fails once nobody listens.
    echo beat || exit
    if [ $((tick += 1)) -lt 40 ]; then sleep 0.05; else sleep 1; fi
  done
}

cancel() {
  [ -e "$folder/$key/terms.sh" ] && : >"$folder/$key/cancel"
  [ "$kind" = ssh ] || scancel -u "$(id -u)" -n "$key" -t PENDING
  echo done
}

clear() {
  chmod -R u+rwX "${folder:?}/${key:?}" 2>/dev/null
  rm -rf "${folder:?}/${key:?}" && echo done
}

# Lists what lies in the folder, and what keeps a processor busy while nobody has the slot.
survey() {
  need_tools
  for job in "$folder"/*/terms.sh; do
    job=${job%/terms.sh}
    [ -d "$job" ] && echo "job ${job##*/}"
  done
  if [ "$kind" = slurm ]; then
    states=$(squeue -h -u "$(id -u)" -o 'job %j' 2>&1) || refuse "$states"
    echo "$states"
  elif [ ! -e "$lock" ] || flock -n -s "$lock" true; then
    ps -u "$(id -u)" -o pid= -o pcpu= -o etimes= -o comm= 2>/dev/null | awk '$2 >= 50 && $3 >= 60 { print "busy", $1, $4 }'
  fi
  echo done
}
