//! The shell text that a machine is sent. All that a user or an agent wrote goes in quoted.

use jarvis_model::{MachineKind, QueueMachine};

use crate::{
    CODE, Launch, MACHINE_VARIABLE, MAX_OUTPUT_BYTES, MAX_PARCEL_BYTES, ORDERS_ARGUMENT, TICKET_VARIABLE,
    Ticket, USUAL_FOLDER,
};

const HOLDER: &str = include_str!("../../assets/holder.sh");
const CLIENT: &str = include_str!("../../assets/client.sh");
/// How long a slot is held for code that does not come, and for results that nobody fetches.
const COPY_SECONDS: u64 = 600;
const FETCH_SECONDS: u64 = 30;
/// Slurm's own limit is only a backstop, and leaves time to pack the results.
const SLURM_SPARE_MINUTES: u64 = 2;

/// Returns the script that calls one of the client's functions.
pub fn call(machine: &QueueMachine, key: &str, function: &str) -> String {
    format!("{}{CLIENT}{function}\n", place(machine, key))
}

pub struct Attendance<'a> {
    pub machine: &'a QueueMachine,
    pub ticket: &'a Ticket,
    pub key: &'a str,
    pub launch: &'a Launch,
    pub parcel_bytes: u64,
    pub was_sent: bool,
    /// How much of the output, and of the errors, has come.
    pub offsets: [u64; 2],
}

impl Attendance<'_> {
    pub fn script(&self) -> String {
        let files = [("holder.sh", HOLDER.into()), ("job.sh", self.job()), ("terms.new", self.terms())];
        let writes = files.map(|(name, text)| format!("printf %s {} >{name}", quote(&text))).join(" && ");
        let jarvis = if matches!(self.launch, Launch::Orders { .. }) { self.jarvis() } else { String::new() };
        let further: Vec<_> = self.machine.sbatch.iter().map(|word| quote(word)).collect();
        let [output, errors] = self.offsets;
        let function = format!(
            "parcel_bytes={} was_sent={} jarvis={jarvis}\n\
             write_files() {{ {writes} && : >output && : >errors && mv terms.new terms.sh; }}\n\
             call_sbatch() {{ sbatch --exclusive --nodes=1 --no-requeue --time={} {} \
             --job-name=\"$key\" --chdir=\"$PWD\" --output=said --open-mode=append; }}\n\
             attend {output} {errors}",
            self.parcel_bytes,
            if self.was_sent { "yes" } else { "" },
            self.ticket.seconds.div_ceil(60) + SLURM_SPARE_MINUTES,
            further.join(" "),
        );
        call(self.machine, self.key, &function)
    }

    fn terms(&self) -> String {
        let fetch: Vec<_> =
            self.ticket.fetch.iter().map(|pattern| quote_all_but_wildcards(pattern)).collect();
        format!(
            "{}seconds={} max_output={MAX_OUTPUT_BYTES} max_results={MAX_PARCEL_BYTES} copy_tenths={} fetch_tenths={}\n\
             results_folder={} fetch={}\n",
            place(self.machine, self.key),
            self.ticket.seconds,
            COPY_SECONDS * 10,
            FETCH_SECONDS * 10,
            quote(&self.launch.results_folder()),
            quote(&fetch.join(" ")),
        )
    }

    fn job(&self) -> String {
        let (folder, words) = match self.launch {
            Launch::Command { words, folder } => (
                format!("work/{CODE}/{folder}"),
                words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
            ),
            Launch::Orders { .. } => ("work".into(), format!("{} {ORDERS_ARGUMENT}", self.jarvis())),
        };
        format!(
            "exec 8>&- 9>&-\nexport {TICKET_VARIABLE}={} {MACHINE_VARIABLE}={}\n(cd {} && exec {words})\necho $? >code\n",
            self.ticket.name(),
            quote(&self.machine.name),
            quote(&folder),
        )
    }

    fn jarvis(&self) -> String {
        match self.machine.jarvis.as_deref() {
            Some(path) if path.contains('/') => from_home(path),
            name => quote(name.unwrap_or("jarvis")),
        }
    }
}

fn place(machine: &QueueMachine, key: &str) -> String {
    let folder = from_home(machine.folder.as_deref().unwrap_or(USUAL_FOLDER));
    let lock = machine.lock.as_deref().map_or_else(|| format!("{folder}/slot"), from_home);
    let kind = if machine.kind == MachineKind::Slurm { "slurm" } else { "ssh" };
    format!("kind={kind} key={} folder={folder} lock={lock}\n", quote(key))
}

fn from_home(path: &str) -> String {
    if path.starts_with('/') {
        quote(path)
    } else {
        format!("\"$HOME\"/{}", quote(path.trim_start_matches("~/")))
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn quote_all_but_wildcards(pattern: &str) -> String {
    let is_bare = |next: char| next.is_ascii_alphanumeric() || "*?[]!-./".contains(next);
    pattern.chars().map(|next| if is_bare(next) { next.into() } else { quote(&next.to_string()) }).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn text_reaches_a_shell_as_text(text in "[ -)+->@-Z\\\\^-~\n\té]{1,20}") {
            let line = format!("printf '%s\\0' {0}; eval {1}", quote(&text), quote(&format!("printf %s {}", quote_all_but_wildcards(&text))));
            let output = jarvis_sys::process::shell(&line).env_clear().output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{text}\0{text}"));
        }
    }
}
