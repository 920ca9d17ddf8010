//! What a tether spares. This program has no harness, because it also plays the tether and the Jarvis below it.
#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "this is a test")]

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match &arguments[..] {
        [first, program, rest @ ..] if first == jarvis_sys::process::tether::ARGUMENT => {
            std::process::exit(jarvis_sys::process::tether::keep(program, rest).unwrap_or(1))
        }
        [first] if first == linux::AS_JARVIS => linux::play_jarvis(),
        _ => linux::only_what_was_opened_outlives_its_tether(),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Stdio;

    use jarvis_sys::process::opened::Opened;
    use jarvis_sys::process::tether::{self, Tether};
    use jarvis_sys::process::{Running, command, shell};
    use rustix::process::{Pid, Signal, kill_process};

    pub const AS_JARVIS: &str = "--as-jarvis";
    /// Like many editors, it leaves its real work to a process in a session of its own.
    const APPLICATION: &str = "/usr/bin/setsid /bin/sleep 900 & echo $! > application";

    /// Prints the IDs of an application, and of a command that poses as one.
    pub fn play_jarvis() {
        let folder = tempfile::tempdir().unwrap();
        let mut application = shell(APPLICATION);
        application.current_dir(folder.path());
        let mut opened = Opened::start(application).unwrap();
        while opened.code().is_none() {
            std::thread::yield_now();
        }
        assert_eq!(opened.code(), Some(0));
        assert!(Opened::start(command("/nowhere")).is_err_and(|error| error.to_string().contains("No such")));

        let mut poser = command(std::env::current_exe().unwrap());
        poser.args([tether::ARGUMENT, "--opened", "/bin/sleep", "900"]).stdout(Stdio::piped());
        let printed = poser.spawn().map(|mut poser| poser.stdout.take()).unwrap().unwrap();
        let posing = BufReader::new(printed).lines().next().unwrap().unwrap();
        let real = std::fs::read_to_string(folder.path().join("application")).unwrap();
        drop(folder);
        println!("{} {posing} {}", real.trim(), std::process::id());
        let _ = std::io::stdin().read(&mut [0]);
        tether::end_descendants();
    }

    pub fn only_what_was_opened_outlives_its_tether() {
        let kill = |id: u32| kill_process(Pid::from_raw(id.cast_signed()).unwrap(), Signal::KILL).unwrap();
        for crashes in [false, true] {
            let binary = std::env::current_exe().unwrap();
            let mut line = Tether::command(&binary, &binary);
            let mut tether =
                Tether::spawn(line.arg(AS_JARVIS).stdout(Stdio::piped()).stderr(Stdio::piped())).unwrap();
            let printed = BufReader::new(tether.take_output().unwrap().0).lines().next().unwrap().unwrap();
            let ids: Vec<u32> = printed.split(' ').map(|id| id.parse().unwrap()).collect();
            if crashes {
                kill(ids[2]);
                while tether.code().is_none() {
                    std::thread::yield_now();
                }
            }
            drop(tether);
            let alive: Vec<_> = ids.iter().copied().filter(|id| Running::with_id(*id).is_some()).collect();
            alive.iter().copied().for_each(kill);
            assert_eq!(alive, [ids[0]], "of {ids:?}, with a crash: {crashes}");
        }
    }
}
