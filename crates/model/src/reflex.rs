//! What the assistant answers with no model, and the words that ask for it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reflex {
    EmergencyStop,
    /// Ends only the request under way.
    Stop,
    Status,
    Home,
    Waiting,
    CostToday,
    /// What Jarvis itself has done, from the ledger.
    Deeds,
    /// Takes up the request that waited for a yes.
    GoOn,
    /// A wish to approve something or to lift the stop, which no conversation can grant.
    Approval,
    Help,
}

const PHRASES: [(Reflex, &str); 10] = [
    (Reflex::EmergencyStop, "emergency|e stop|estop|full stop"),
    (Reflex::Stop, "never mind|nevermind|enough|that's enough|quiet|be quiet|shut up|wait|hold on|hang on"),
    (
        Reflex::Status,
        "status|status report|what's the status|what is the status|what's your status|show status|show me the status|\
         how are things|what's going on|what is going on|what's running|what is running|what's happening|what is happening|sitrep",
    ),
    (
        Reflex::Home,
        "I'm home|I am home|I'm back|I am back|good morning|brief me|briefing|give me a briefing|what did I miss|\
         what happened|catch me up",
    ),
    (
        Reflex::Waiting,
        "what waits|what waits on me|what waits for me|what's waiting|what is waiting|what's waiting on me|\
         what's waiting for me|what is waiting on me|what is waiting for me|anything waiting|is anything waiting|\
         blocked|what's blocked|what is blocked|what's stuck|what is stuck|what needs me|what needs my approval|\
         what needs approval|what's pending|what is pending|approvals",
    ),
    (
        Reflex::CostToday,
        "today's cost|today's costs|cost|cost today|what's today's cost|what is today's cost|what did today cost|\
         what has today cost|what's the cost today|how much did today cost|how much have I spent today|\
         how much did I spend today|how much have we spent today|what did I spend today|what have I spent today",
    ),
    (Reflex::Deeds, "what did you do|what have you done|what did you just do|did it work|did that work"),
    (Reflex::GoOn, "go on|go ahead|continue|carry on|proceed|try again|done|approved|I approved it"),
    (Reflex::Approval, "resume|resume everything|resume all agents"),
    (Reflex::Help, "help|what can you do|hello|jarvis|hi|hey"),
];

impl Reflex {
    /// Returns each fixed phrase, with the reflex that it asks for.
    pub fn phrases() -> impl Iterator<Item = (Self, &'static str)> {
        PHRASES
            .into_iter()
            .flat_map(|(reflex, phrases)| phrases.split('|').map(move |phrase| (reflex, phrase)))
    }
}
