//! How a command ends: its exit code and, if it failed, the cause and a hint at what to do next.

use std::{
    fmt::Display,
    io::{self, ErrorKind},
    path::Path,
};

use sheaf_proto::daemon::Reason;
use tonic::Status;

use crate::{show, terminal::tell};

/// The exit code of a command that has already printed all that it has to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    /// `EX_TEMPFAIL`, as mail programs use it: the request is stored and will be carried out.
    Queued = 75,
    /// The user pressed Ctrl-C at a hidden prompt. The prompt may notice that before the signal
    /// arrives.
    Interrupted = 130,
}

/// Why a command did not do its job.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    details: Vec<String>,
    hint: Option<String>,
    /// Set if the user ended the command. It then exits with this code and prints no error.
    quiet: Option<Exit>,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::because(Reason::Unspecified, message)
    }

    pub(crate) fn because(reason: Reason, message: impl Display) -> Self {
        let hint = hint(reason).map(str::to_owned);
        Self {
            reason,
            message: message.to_string(),
            details: Vec::new(),
            hint,
            quiet: None,
        }
    }

    /// Makes a closure for `map_err` that words an I/O error as "cannot VERB PATH: cause".
    pub(crate) fn io(verb: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::new(format_args!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Stdout has been closed, as in `sheaf read GROUP | head`. That ends the command, but is not
    /// an error.
    pub(crate) fn unread() -> Self {
        Self {
            quiet: Some(Exit::Success),
            ..Self::new("stdout is closed")
        }
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.quiet == Some(Exit::Success)
    }

    pub(crate) fn hint(self, hint: impl Display) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
    }

    /// Adds lines between the message and the hint.
    pub(crate) fn details(self, details: impl IntoIterator<Item = String>) -> Self {
        Self {
            details: details.into_iter().collect(),
            ..self
        }
    }

    /// Prints it, and returns the exit code.
    pub(crate) fn report(&self) -> u8 {
        if let Some(exit) = self.quiet {
            return exit as u8;
        }
        tell("error", &self.message);
        self.details.iter().for_each(|line| tell("", line));
        self.hint.iter().for_each(|hint| tell("hint", hint));
        Exit::Failure as u8
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let Some(refusal) = sheaf_daemon::refusal(&status) else {
            return Self::new(format_args!(
                "the call to the daemon failed: {}",
                status.message()
            ))
            .hint("it may still have taken effect, so look before you repeat it");
        };
        let candidates = refusal.candidates.iter().map(show::group::candidate);
        Self::because(refusal.reason(), status.message()).details(candidates)
    }
}

impl From<sheaf_daemon::Error> for Failure {
    fn from(error: sheaf_daemon::Error) -> Self {
        let interrupted = matches!(&error, sheaf_daemon::Error::Io { cause, .. } if cause.kind() == ErrorKind::Interrupted);
        Self {
            quiet: interrupted.then_some(Exit::Interrupted),
            ..Self::because(error.reason(), error)
        }
    }
}

fn hint(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::NotRegistered => "run `sheaf init NAME INVITE`, or give another --home",
        Reason::AlreadyRegistered => "a home holds one account; give another --home for a second",
        Reason::NameTaken => {
            "choose another name, or if the account is yours see `sheaf device link --help`"
        }
        Reason::BadInvite => "ask the relay's operator for a new one (`sheaf-relay invite`)",
        Reason::UnknownGroup => {
            "`sheaf group list` shows your groups; `sheaf send @NAME TEXT` writes to one person"
        }
        Reason::AmbiguousGroup => "give the group's id, or enough of its start",
        Reason::UnknownAccount => {
            "check the spelling; they must first run `sheaf init` on this relay"
        }
        Reason::NotMember => "`sheaf group show GROUP` lists the members",
        Reason::NotAdmin => "`sheaf group show GROUP` lists the admins, who can promote you",
        Reason::Inactive => {
            "`sheaf read GROUP` still shows its history; an admin can add you again"
        }
        Reason::Untrusted => {
            "compare safety numbers with `sheaf contact show NAME`, then run \
             `sheaf contact trust NAME` or remove the member"
        }
        Reason::Revoked => "set up a new home with `sheaf device link` or `sheaf device recover`",
        Reason::Suspended => "ask the relay's operator; what is queued is sent once they lift it",
        Reason::Deleted => "the history can still be read; a new account needs another --home",
        Reason::Offline => "check the network and that the relay is running, then try again",
        Reason::Passphrase => {
            "a locked home's passphrase comes from --passphrase-file, SHEAF_PASSPHRASE or a prompt"
        }
        Reason::HomeKey => "use this home through its app, or give another --home",
        Reason::InUse => "stop the program that has the home open, or give another --home",
        Reason::Storage => "check the home's permissions and the free space on its disk",
        Reason::UnknownMessage => "`sheaf history GROUP` shows the messages and their ids",
        Reason::Attachment => "ask the sender to send the file again",
        Reason::KeyReused => "give another --key for another request",
        Reason::Link => "start again with `sheaf device link` on a device that has the account",
        Reason::Unspecified
        | Reason::Incompatible
        | Reason::Keyring
        | Reason::NotAuthor
        | Reason::Unauthenticated
        | Reason::Invalid
        | Reason::Limit
        | Reason::NeedsPhrase
        | Reason::OutOfOrder
        | Reason::Relay
        | Reason::Stopping => return None,
    })
}
