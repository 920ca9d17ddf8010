//! The words of `table.txt`, which says what each one means.

macro_rules! vocabulary {
    ($(#[$about:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn named(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

vocabulary! {
    /// What one argument is to its program.
    Role {
        Text = "text",
        Maybe = "maybe",
        Read = "read",
        Look = "look",
        Tree = "tree",
        Write = "write",
        Product = "product",
        Output = "output",
        Delete = "delete",
        Into = "into",
        Archive = "archive",
        Folder = "folder",
        Repository = "repository",
        Upload = "upload",
        Depth = "depth",
        Placeholder = "placeholder",
        Pattern = "pattern",
        Include = "include",
        Exclude = "exclude",
        Command = "command",
        Shell = "shell",
        Script = "script",
        Code = "code",
        Query = "query",
        Settings = "settings",
        Diff = "diff",
        Envelope = "envelope",
    }
}

vocabulary! {
    /// Something true of a whole run, always or because of an argument.
    Trait {
        Recursive = "recursive",
        Shallow = "shallow",
        Follows = "follows",
        Here = "here",
        Filter = "filter",
        WritesHere = "writes-here",
        Edits = "edits",
        Moves = "moves",
        Prunes = "prunes",
        Dry = "dry",
        Wet = "wet",
        Inert = "inert",
        Quits = "quits",
        Blind = "blind",
        NoFirst = "no-first",
        NoLast = "no-last",
        Bundled = "bundled",
        Creates = "creates",
        Remote = "remote",
        OnLinks = "on-links",
        Symbolic = "symbolic",
        Links = "links",
        MakesFolders = "makes-folders",
        Tees = "tees",
        Appends = "appends",
        IsShell = "shell",
        IsInterpreter = "interpreter",
        Inline = "inline",
        Joins = "joins",
        Feeds = "feeds",
        Replaces = "replaces",
        Finds = "finds",
        Patches = "patches",
        Attached = "attached",
        Sends = "sends",
        Downloads = "downloads",
        Saves = "saves",
        Posts = "posts",
        Greps = "greps",
        Caseless = "caseless",
        Reveals = "reveals",
        Dumps = "dumps",
        Evaluates = "evaluates",
        Scribbles = "scribbles",
        Prompts = "prompts",
        LogsIn = "logs-in",
        Enters = "enters",
        Commits = "commits",
        Looks = "looks",
        Stages = "stages",
        Sets = "sets",
        Diffs = "diffs",
        Terse = "terse",
        Shows = "shows",
        Loses = "loses",
        Overwrites = "overwrites",
        Wipes = "wipes",
        Unhooks = "unhooks",
        IsAgent = "agent",
        Plain = "plain",
    }
}
