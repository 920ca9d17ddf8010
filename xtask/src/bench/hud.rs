//! The HUD's pages on a large base, and what `jarvis serve` takes at rest. The peer is a bare HTTP server in Node.js.

use std::io::{BufWriter, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::Tree;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use testkit::served::Served;
use testkit::stand_in::{answer, plan, report};
use testkit::{Home, large_base};

use super::let_files_settle;

const ENTRIES: i64 = 1_000_000;
const ROUNDS: usize = 21;
const REST: Duration = Duration::from_secs(30);
const FLOOR: &str = "/assets/icon.svg";
const PAGES: [&str; 21] = [
    "/",
    "/knowledge",
    "/knowledge?scope=p1",
    "/knowledge/file?path=~/.jarvis/projects/p1/rules/general.md",
    "/knowledge/context?project=p1&path=src/main.rs",
    "/knowledge/search?q=caches+layer",
    "/knowledge/inbox",
    "/knowledge/history",
    "/cost",
    "/cost/session?id=s",
    "/work",
    "/work/task?id=1",
    "/work/wave?id=W1",
    "/work/experiment?id=E1",
    "/work/ticket?id=Q1",
    "/ledger",
    "/ledger?all=1",
    "/ledger?verdict=deny&project=p7",
    "/ledger?all=1&until=40d",
    "/ledger?all=1&session=absent",
    "/capabilities",
];

#[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
pub fn run(jarvis: &Path) -> Result<()> {
    let home = &Home::new(jarvis);
    large_base::generate(home, 200);
    add_work(home);
    add_ledger(home)?;
    let_files_settle();
    let served = Served::start(home.jarvis_command("", "serve"), &home.path("")).entered();
    let mut node = home.command(which::which("node")?, "");
    node.args(["-e", "require('http').createServer((_, reply) => reply.end()).listen(0, '127.0.0.1')"]);
    let peer = Tree::spawn(node)?;
    println!("2,000 rules in 200 projects, {ENTRIES} ledger entries, and 10 tasks, of which 2 plans wait");
    rest(&[
        ("jarvis serve, at rest", served.processes()),
        ("Node.js, a bare server (peer)", vec![peer.id()]),
    ])?;

    println!(
        "  {:<62} {:>7} {:>7} {:>8} {:>12}",
        format!("ms, of {ROUNDS}"),
        "median",
        "worst",
        "× floor",
        "first, whole"
    );
    let mut floor = None;
    for path in [FLOOR].into_iter().chain(PAGES) {
        let began = Instant::now();
        while served.page(path).body.contains("awaited") {}
        let (whole, mut times) = (began.elapsed().as_secs_f64() * 1e3, Vec::new());
        for _ in 0..ROUNDS {
            let (began, page) = (Instant::now(), served.page(path));
            times.push(began.elapsed().as_secs_f64() * 1e3);
            ensure!(
                page.status == 200 && !page.body.contains("class=\"problem\""),
                "{path} failed: {}",
                page.body
            );
            std::thread::sleep(Duration::from_millis(100));
        }
        times.sort_by(f64::total_cmp);
        let (median, worst) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        println!(
            "  {path:<62} {median:>7.1} {worst:>7.1} {:>8.0} {whole:>12.0}",
            median / *floor.get_or_insert(median)
        );
    }

    let mut events = TcpStream::connect(("127.0.0.1", served.port))?;
    write!(
        events,
        "GET /events HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nAuthorization: Bearer {}\r\n\r\n",
        served.port, served.key
    )?;
    rest(&[("after all that, with a page's stream", served.processes())])
}

/// Prints each group's share of a core over some time, and then its memory.
pub(super) fn rest(groups: &[(&str, Vec<u32>)]) -> Result<()> {
    let sum =
        |ids: &[u32], read: &dyn Fn(u32) -> Result<f64>| ids.iter().map(|id| read(*id)).sum::<Result<f64>>();
    std::thread::sleep(Duration::from_secs(2));
    let before = groups.iter().map(|(_, ids)| sum(ids, &processor_seconds)).collect::<Result<Vec<_>>>()?;
    std::thread::sleep(REST);
    for ((name, ids), before) in groups.iter().zip(before) {
        let share = (sum(ids, &processor_seconds)? - before) * 100.0 / REST.as_secs_f64();
        let (resident, own) =
            (sum(ids, &|id| megabytes(id, "Rss:"))?, sum(ids, &|id| megabytes(id, "Pss:"))?);
        println!(
            "  {name:<38} {} processes, {resident:.1} MB resident ({own:.1} with shared pages counted once), {share:.2}% of a core",
            ids.len()
        );
    }
    Ok(())
}

/// Returns the time of a process and of its children that have ended. The kernel counts it in hundredths.
fn processor_seconds(id: u32) -> Result<f64> {
    let status = fs_err::read_to_string(format!("/proc/{id}/stat"))?;
    let fields = status.rsplit_once(')').context("no name")?.1.split_whitespace();
    Ok(fields.skip(11).take(4).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0)
}

fn megabytes(id: u32, key: &str) -> Result<f64> {
    let sizes = fs_err::read_to_string(format!("/proc/{id}/smaps_rollup"))?;
    let kilobytes = sizes.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    Ok(kilobytes.context("no such size")?.parse::<f64>()? / 1024.0)
}

fn add_work(home: &Home) {
    let run = |line: &str| drop(home.json("work/p0", line));
    home.commit_all("work/p0");
    home.write(".jarvis/config/jarvis.toml", "format = 1\nsandbox = 'none'\n");
    home.script_agent("plan", &plan(Some("grep right README.md")));
    home.script_agent("work", &format!("echo right > README.md\n{}", answer(&report())));
    for id in 1..=10 {
        run("task new 'Make it right'");
        ["plan", "approve", "run"]
            .iter()
            .take(if id > 8 { 1 } else { 3 })
            .for_each(|step| run(&format!("task {step} {id}")));
    }
    home.write(
        "wave.toml",
        "goal = 'Make it right'\n[[task]]\nname = 'one'\njob = 'Do it.'\nchecks = ['grep right README.md']\n",
    );
    for line in [
        "wave new --file ~/wave.toml --no-next",
        "wave approve W1",
        "wave run W1",
        "experiment new Speed --scenario 'git status' --correctness 'git status'",
        "probe",
    ] {
        run(line);
    }
    home.jarvis("work/p0", "queue run -- cat src/main.rs").succeeded();
    let usage =
        json!({"id": "1", "model": "claude-sonnet-4-6", "content": [], "usage": {"input_tokens": 9_000}});
    let call = json!({"type": "assistant", "sessionId": "s", "cwd": home.path("work/p0"), "timestamp": Timestamp::now().to_string(), "message": usage});
    home.write(".claude/projects/p0/s.jsonl", format!("{call}\n"));
}

/// Spreads tool calls over 80 days. One in twenty is denied.
fn add_ledger(home: &Home) -> Result<()> {
    let (now, spool) = (
        Timestamp::now(),
        fs_err::OpenOptions::new().append(true).open(home.path(".jarvis/state/spool.jsonl"))?,
    );
    let mut spool = BufWriter::new(spool);
    for number in 0..ENTRIES {
        let time = now.checked_sub(SignedDuration::from_secs((ENTRIES - number) * 7))?.to_string();
        let (project, session) =
            (format!("p{}", number / 500 % 200), format!("{:08x}-session", number / 500));
        let mut entry = json!({
            "key": format!("{number:024x}"), "time": time, "source": "claude", "session": session, "project": project,
            "folder": home.path("work/p0"), "summary": format!("cargo test --package part{number}"),
            "kind": "decision", "tool": "Bash", "verdict": "no_opinion",
        });
        if number % 20 == 0 {
            for (key, value) in [
                ("verdict", "deny"),
                ("rule", "private"),
                ("reason", "it reads a private folder"),
                ("safe_path", "go on without it"),
            ] {
                entry[key] = value.into();
            }
            entry["rules"] = json!(["private"]);
        }
        write!(spool, "\n{entry}")?;
    }
    spool.flush()?;
    ensure!(home.json("", "log --verdict deny")["more"] == true, "the entries were not taken in");
    Ok(())
}
