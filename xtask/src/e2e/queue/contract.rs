//! What every back end promises.

use std::collections::BTreeMap;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use jarvis_sys::fs;
use jarvis_sys::process::{Running, command};
use serde_json::{Value, json};

use super::farm::{Farm, Kind, json};
use crate::e2e::tasks::shop::expect;
use crate::e2e::tasks::wait_until;

/// It says that it runs, and goes on when it is told to.
const HELD: &str = r#"echo before; echo ran >>"$0/$JARVIS_TICKET"; until [ -e "$0/go" ]; do sleep 0.05; done; echo after; echo 7 >result; : >"$0/over""#;
/// It leaves a process in a session of its own, and ignores a polite signal.
const STUBBORN: &str = r#"trap '' TERM; setsid sh -c 'while :; do sleep 1; done' "$0/daemon" & : >"$0/$JARVIS_TICKET"; while :; do sleep 1; done"#;
const TIMED: &str = r#"say() { echo "$JARVIS_MACHINE$SLURMD_NODENAME $1 $JARVIS_TICKET" >>"$0/turns"; }; say start; sleep 0.1; say end"#;

pub fn round_trip(farm: &Farm) -> Result<()> {
    let files = [
        ("src/new é.txt", "uncommitted"),
        (".env", "TOKEN=hunter2"),
        ("keys/.ssh/id_rsa", "hunter2"),
        (".npmrc", "fund=false\n//r/:_authToken=hunter2\n"),
    ];
    files.iter().try_for_each(|(name, text)| fs::replace_derived(&farm.world.checkout.join(name), text))?;
    let script = r#"cat 'new é.txt' ../.npmrc; grep -r hunter2 ..; printf '<%s>' "$@"; echo one >&2; echo two >/dev/stderr
        mkdir -p 'out put/deep'; head -c 3000000 /dev/zero >'out put/deep/a.bin'; echo 1 >r1.csv; ln -s "$0" home; ln -s "$0/.profile" r2.csv; exit 3"#;
    let mut line = farm.job("run --fetch out?put --fetch *.csv --fetch home/.profile", script);
    let ran = line.current_dir(farm.world.checkout.join("src")).args(["a 'b' $HOME `id`\n*", ""]).output()?;
    let [stdout, stderr] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        ran.status.code() == Some(3) && stdout == "uncommittedfund=false\n<a 'b' $HOME `id`\n*><>",
        "{ran:?}"
    );
    ensure!(stderr.contains("one\ntwo\n") && stderr.contains("no file for `home/.profile`"), "{stderr}");
    let results = farm.shared(".jarvis-worktrees/queue/Q1/results");
    ensure!(
        results.join("out put/deep/a.bin").metadata()?.len() == 3_000_000 && results.join("r1.csv").is_file(),
        "results are missing"
    );
    ensure!(fs_err::read_dir(results)?.count() == 2, "a link was followed");
    let much = farm.job("run", "seq 300000; kill -9 $$").output()?;
    ensure!(
        much.status.code() == Some(137) && much.stdout.len() == 1_988_895,
        "{} bytes, {}",
        much.stdout.len(),
        much.status
    );
    expect(&farm.wait(&farm.submit("", "exit 124")?)?, "/ending", json!("exited"))
}

pub fn order(farm: &Farm) -> Result<()> {
    let submit_five = || (0..5).map(|_| farm.submit("", TIMED)).collect::<Result<Vec<_>>>();
    let ids = std::thread::scope(|threads| {
        let submitters = Vec::from_iter((0..10).map(|_| threads.spawn(submit_five)));
        submitters
            .into_iter()
            .map(|submitter| submitter.join().ok().context("a submitter failed")?)
            .collect::<Result<Vec<_>>>()
    })?;
    ids.concat().iter().try_for_each(|id| expect(&farm.wait(id)?, "/exit_code", json!(0)))?;
    let machines = turns(farm)?;
    ensure!(machines.values().all(|ids| ids.is_sorted()), "out of order: {machines:?}");
    ensure!(machines.values().map(Vec::len).sum::<usize>() == 50, "not all ran: {machines:?}");
    ensure!(
        machines.len() == if farm.kind == Kind::Local { 1 } else { 2 },
        "other machines ran them: {machines:?}"
    );
    Ok(())
}

/// Returns each machine's tickets in the order of their turns, if none overlap.
fn turns(farm: &Farm) -> Result<BTreeMap<String, Vec<u32>>> {
    let (log, mut machines) = (farm.read("turns"), BTreeMap::<_, Vec<_>>::new());
    log.lines()
        .filter_map(|line| line.split_once(' '))
        .for_each(|(machine, rest)| machines.entry(machine).or_default().push(rest));
    let id = |pair: &[&str]| {
        pair[0]
            .strip_prefix("start Q")
            .filter(|id| pair.get(1) == Some(&&*format!("end Q{id}")))?
            .parse()
            .ok()
    };
    let ids = |(machine, lines): (&str, Vec<&str>)| {
        Some((machine.into(), lines.chunks(2).map(id).collect::<Option<_>>()?))
    };
    machines.into_iter().map(ids).collect::<Option<_>>().with_context(|| format!("jobs overlapped:\n{log}"))
}

pub fn killed_clients(farm: &Farm) -> Result<()> {
    // Some run when their clients die, and the last still waits.
    for count in 1..=3 {
        let mut client =
            farm.job("run --fetch result", HELD).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        wait_until("a ticket", || {
            farm.tickets().len() == count && farm.tickets()[count - 1]["remarks"] == json!([])
        })?;
        farm.await_file("Q1")?;
        client.kill().and_then(|()| client.wait())?;
    }
    farm.touch("go")?;
    wait_until("the jobs' ends", || farm.tickets().iter().all(|ticket| ticket["state"] == "ended"))?;
    ["Q1", "Q2", "Q3"].iter().try_for_each(|id| expect_whole(farm, id))
}

pub fn killed_steward(farm: &Farm) -> Result<()> {
    for _ in 0..3 {
        farm.submit("--fetch result", HELD)?;
    }
    farm.await_file("Q1")?;
    wait_until("Slurm's jobs", || farm.kind != Kind::Slurm || farm.tickets()[2]["state"] == "pending")?;
    let base = farm.world.base.to_string_lossy();
    let stewards = Running::all()
        .into_iter()
        .filter(|own| own.arguments.get(1..3).is_some_and(|words| words == ["--keep-ticket", &base]));
    let ids = Vec::from_iter(stewards.map(|own| own.id.to_string()));
    ensure!(
        ids.len() == 3 && command("kill").arg("-9").args(&ids).status()?.success(),
        "the stewards are {ids:?}"
    );
    wait_until("the reports", || {
        farm.world.list("queue watch --once", "reports").is_ok()
            && farm.account().matches("lost the process").count() == 3
    })?;
    if farm.kind == Kind::Local {
        expect(&farm.wait("Q1")?, "/ending", json!("lost"))?;
    }
    farm.touch("go")?;
    ensure!(farm.read("Q1") == "ran\n", "it ran again");
    ["Q1", "Q2", "Q3"]
        .iter()
        .skip((farm.kind == Kind::Local).into())
        .try_for_each(|id| expect_whole(farm, id))
}

fn expect_whole(farm: &Farm, id: &str) -> Result<()> {
    let job = farm.wait(id)?;
    expect(&job, "/exit_code", json!(0))?;
    expect(&job, "/stdout", json!("before\nafter\n"))?;
    ensure!(
        farm.read(&format!(".jarvis-worktrees/queue/{id}/results/result")) == "7\n",
        "{id} has no result"
    );
    ensure!(farm.read(id) == "ran\n", "{id} did not run exactly once");
    Ok(())
}

pub fn limits(farm: &Farm) -> Result<()> {
    let ran = farm.job("run --timeout 2s", STUBBORN).output()?;
    ensure!(ran.status.code() == Some(124), "{ran:?}");
    let ids = (0..3).map(|_| farm.submit("", STUBBORN)).collect::<Result<Vec<_>>>()?;
    farm.await_file("Q2")?;
    for id in ids.iter().rev() {
        expect(
            &json(&farm.world.try_jarvis(&format!("queue cancel {id} --json"), "")?)?,
            "/ending",
            json!("cancelled"),
        )?;
    }
    ensure!(!farm.shared("Q4").exists(), "a job that was cancelled in line ran");
    expect(&farm.wait(&farm.submit("", "yes")?)?, "/ending", json!("output_limit"))
}

fn commit(farm: &Farm, branch: &str, message: &str, files: &[(&str, &str)]) -> Result<()> {
    let git = |line: &[&str]| {
        farm.world.git(&[&["-c", "user.name=Test", "-c", "user.email=test@example.com"], line].concat())
    };
    git(&["checkout", "--quiet", "-b", branch])?;
    files.iter().try_for_each(|(name, text)| fs::replace_derived(&farm.world.checkout.join(name), text))?;
    git(&["add", "."]).and_then(|_| git(&["commit", "--quiet", "-m", message])).map(drop)
}

pub fn sandboxed(farm: &Farm) -> Result<()> {
    commit(farm, "jarvis/task-1", "Work\n\nJarvis-Task: 1", &[("work.txt", "done")])?;
    let script =
        r#"cat work.txt; echo " $JARVIS_SANDBOX"; cat "$0/.profile"; echo x >"$0/escaped"; echo 7 >result"#;
    let job = farm.wait(&farm.submit("--fetch result", script)?)?;
    expect(&job, "/stdout", json!("done bubblewrap\n"))?;
    ensure!(job["results"].is_string() && !farm.shared("escaped").exists(), "it was not confined: {job}");
    farm.world.add_rules(
        "shop",
        "boxed",
        "",
        &crate::e2e::rig::world::rule("boxed", "- Check: `test -f new.txt -a $JARVIS_SANDBOX`\n"),
    )?;
    farm.touch("shop/new.txt")?;
    ensure!(farm.world.jarvis("verify --on bench")?.contains("1 met"), "the check did not pass");
    Ok(())
}

pub fn experiment(farm: &Farm) -> Result<()> {
    let files = [
        ("bench/run.sh", ". ./sort.sh; sleep $pause"),
        ("check.sh", ". ./sort.sh; [ $answer = 42 ]"),
        ("sort.sh", "answer=42 pause=0.2"),
    ];
    commit(farm, "base", "Sort", &files)?;
    for (branch, message, code) in [
        ("quick", "Halve it\n\nJarvis-Task: 1", "answer=42 pause=0.02"),
        ("wrong", "Guess", "answer=0 pause=0"),
    ] {
        commit(farm, branch, message, &[("sort.sh", code)])
            .and_then(|()| farm.world.git(&["checkout", "--quiet", "base"]))?;
    }
    let mut new = farm.world.command(&farm.world.binary);
    new.args("experiment new --on bench --rounds 12".split(' ')).args([
        "--scenario",
        "sh bench/run.sh",
        "--correctness",
        "sh check.sh",
    ]);
    ensure!(new.output()?.status.success(), "there is no experiment");
    let shown = &json(&farm.world.try_jarvis("experiment run E1 quick wrong --json", "")?)?["experiments"][0];
    expect(shown, "/candidates/0/verdict", json!("faster"))?;
    expect(shown, "/candidates/1/reason", json!("the correctness command failed with exit 1"))?;
    expect(shown, "/candidates/1/scenarios", json!([]))?;
    expect(shown, "/runs/0/sandboxed", json!(true))
}

pub fn cut(farm: &Farm) -> Result<()> {
    let id = farm.submit("--fetch result", HELD)?;
    farm.await_file(&id)?;
    farm.set_cut(true);
    farm.touch("go").and_then(|()| farm.await_file("over"))?;
    wait_until("word of the cut", || farm.account().contains("out of reach"))?;
    farm.set_cut(false);
    expect_whole(farm, &id)?;

    // Cuts at any moment, also while the code and the results are on their way.
    fs::replace_derived(&farm.shared("shop/large.bin"), vec![7; 30 << 20])?;
    let script = r#"echo ran >>"$0/$JARVIS_TICKET"; for n in 1 2 3 4 5 6; do seq 20000; sleep 0.3; done; cp large.bin result"#;
    let id = farm.submit("--fetch result", script)?;
    for pause in (1..).map(|step| 250 + 40 * step).take(14) {
        std::thread::sleep(std::time::Duration::from_millis(pause));
        [true, false].into_iter().for_each(|is_cut| farm.set_cut(is_cut));
    }
    let (job, lines) = (farm.wait(&id)?, (1..=20_000).map(|line| format!("{line}\n")).collect::<String>());
    ensure!(
        job["stdout"] == lines.repeat(6) && farm.read(&id) == "ran\n",
        "it ran {:?}, and its output differs",
        farm.read(&id)
    );
    ensure!(
        farm.read(&format!(".jarvis-worktrees/queue/{id}/results/result")).len() == 30 << 20,
        "its result is not whole"
    );
    Ok(())
}

pub fn limit_while_cut(farm: &Farm) -> Result<()> {
    let id = farm.submit("--timeout 4s", STUBBORN)?;
    farm.await_file(&id)?;
    farm.set_cut(true);
    let is_job = |process: &Running| {
        process.arguments.iter().any(|word| word.contains("while :"))
            && process.arguments.iter().any(|word| word.starts_with(&*farm.world.home.to_string_lossy()))
    };
    wait_until("the job's end", || !Running::all().iter().any(is_job))?;
    farm.set_cut(false);
    expect(&farm.wait(&id)?, "/ending", json!("time_limit"))
}

pub fn killed_holder(farm: &Farm) -> Result<()> {
    let id = farm.submit("--on one --fetch result", HELD)?;
    farm.await_file(&id)?;
    let is_holder = |own: &Running| {
        own.arguments == ["sh", "holder.sh"]
            && own.folder.as_ref().is_some_and(|at| at.starts_with(&farm.hosts[0].home))
    };
    let holders: Vec<_> = Running::all().into_iter().filter(is_holder).collect();
    let first = holders
        .iter()
        .find(|own| holders.iter().all(|other| Some(other.id) != own.parent))
        .context("no holder")?;
    command("kill").args(["-9", &first.id.to_string()]).status()?;
    let slot = farm.hosts[0].home.join(".jarvis-queue/slot");
    ensure!(jarvis_sys::lock::is_claimed(&slot), "the slot is free while its job runs");
    farm.touch("go").and_then(|()| expect_whole(farm, &id))
}

pub fn probes(farm: &Farm) -> Result<()> {
    let machines = farm.world.list("probe machine", "capabilities")?;
    ensure!(
        !machines.is_empty() && machines.iter().all(|machine| machine["state"] == "live"),
        "they are {machines:?}"
    );
    Ok(())
}

pub fn revived_variables(farm: &Farm) -> Result<()> {
    farm.submit("", HELD)?;
    farm.job("submit", "echo $MODE $OWN_TOKEN $OTHER")
        .envs([("MODE", "release"), ("OWN_TOKEN", "hunter2")])
        .output()?;
    let base = farm.world.base.to_string_lossy();
    let steward = Running::all()
        .into_iter()
        .find(|own| own.arguments.get(1..).is_some_and(|words| words == ["--keep-ticket", &base, "2"]));
    command("kill").args(["-9", &steward.context("no steward")?.id.to_string()]).status()?;
    farm.touch("go")?;
    let job = json(
        &farm
            .world
            .command(&farm.world.binary)
            .args(["queue", "wait", "Q2", "--json"])
            .env("OTHER", "mine")
            .output()?,
    )?;
    ensure!(job["stdout"] == "release\n" && job["remarks"].to_string().contains("OWN_TOKEN"), "{job}");
    Ok(())
}

pub fn two_bases(farm: &Farm) -> Result<()> {
    farm.world.jarvis("init --yes --home ../other")?;
    fs_err::copy(farm.world.base.join("config/jarvis.toml"), farm.shared("other/config/jarvis.toml"))?;
    let machine = if farm.kind == Kind::Local { "local" } else { "one" };
    let lines = Vec::from_iter(
        ["", " --home ../other"].repeat(4).iter().map(|base| format!("run --on {machine}{base}")),
    );
    let clients = lines
        .iter()
        .map(|line| farm.job(line, TIMED).stderr(Stdio::null()).spawn())
        .collect::<Result<Vec<_>, _>>()?;
    for mut client in clients {
        ensure!(client.wait()?.success(), "a job failed");
    }
    ensure!(turns(farm)?[machine].len() == 8, "not all ran");
    Ok(())
}

pub fn refusals(farm: &Farm) -> Result<()> {
    let refuses = |options: &str, words: &str| {
        let job = farm.wait(&farm.submit(options, "true")?)?;
        ensure!(
            job["ending"] == "not_started" && job["remarks"].to_string().contains(words),
            "expected `{words}` in {job}"
        );
        Ok(())
    };
    if farm.kind == Kind::Slurm {
        farm.configure(
            "[machines.odd]\nkind = 'slurm'\nsbatch = ['--partition=none']\n[queue]\nslot_minutes = 60\n",
        )?;
        return refuses("--on odd", "invalid partition")
            .and_then(|()| refuses("", "Slurm would never start it"));
    }
    farm.configure("[machines.bare]\nhost = 'one'\nssh_config = '~/ssh.conf'\njarvis = 'bin/absent'\n")?;
    refuses("--on bare --sandbox", "needs Jarvis on the machine")?;
    farm.set_cut(true);
    ensure!(
        farm.world.try_jarvis("queue machines --check", "")?.status.code() == Some(1),
        "the check passed"
    );
    refuses("", "cannot be reached")
}

pub fn reports(farm: &Farm) -> Result<()> {
    farm.configure("[queue]\nsilent_minutes = 1\n")?;
    let ids = [farm.submit("--on one", HELD)?, farm.submit("--on two", HELD)?];
    ids.iter().try_for_each(|id| farm.await_file(id))?;
    farm.hosts[1].relay.set_cut(true);
    farm.world.jarvis("queue cancel Q2")?;
    farm.hosts[1].relay.set_cut(false);
    let mut found = Vec::<Value>::new();
    wait_until("both reports", || {
        std::thread::sleep(std::time::Duration::from_secs(3));
        found.extend(
            farm.world
                .list("queue watch --once", "reports")
                .unwrap_or_default()
                .into_iter()
                .filter(|report| report["ticket"].is_string()),
        );
        found.iter().any(|report| report["kind"] == "hung")
    })?;
    let seen = Vec::from_iter(found.iter().map(|report| json!([report["kind"], report["ticket"]])));
    ensure!(json!(seen) == json!([["stray", "Q2"], ["hung", "Q1"]]), "it reported {found:?}");
    farm.touch("go")?;
    expect(&farm.wait("Q1")?, "/exit_code", json!(0))?;
    let stray = farm.hosts[1].home.join("it's [a] queue");
    wait_until("the stray job's end", || {
        stray.read_dir().into_iter().flatten().flatten().any(|job| job.path().join("ended").exists())
    })?;
    Ok(fs::remove_tree(&stray)?)
}
