//! The calls as commands. No daemon runs, so each command opens the home and connects.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::terms::{FILE_BYTES, LABEL};
use crate::load::child;

pub(super) struct CommandLine {
    program: PathBuf,
    home: PathBuf,
    /// The path of the file to send.
    file: String,
}

impl CommandLine {
    pub(super) async fn new(program: &Path, home: &Path) -> Result<Self> {
        let file = home.with_extension("file");
        tokio::fs::write(&file, vec![0; FILE_BYTES]).await?;
        Ok(Self {
            program: program.into(),
            home: home.into(),
            file: file.to_str().context("the folder is not in UTF-8")?.into(),
        })
    }

    /// Gives the result, or `None` if there is no such command.
    pub(super) async fn call(&self, call: &str, words: &[&str]) -> Result<Option<String>> {
        let (command, field): (&[&str], _) = match call {
            "get-status" => (&["status"], "cursor"),
            "sync" => (&["sync"], ""),
            "list-groups" => (&["group", "list"], ""),
            "get-group" => (&["group", "show", words[0]], ""),
            "list-messages" => {
                let printed = self.run(&["--json", "history", words[0]]).await?;
                return Ok(Some(printed.lines().count().to_string()));
            }
            "send-message" => (&["send", words[0], words[1]], "id"),
            "edit-message" => (&["edit", words[0], words[1], words[2]], ""),
            "get-message" => (&["show", words[0], words[1]], "text"),
            "react" => (&["react", words[0], words[1], words[2]], ""),
            "mark-read" => (&["mark-read", words[0]], ""),
            "set-typing" => (&["typing", words[0]], ""),
            "delete-message" => (&["delete", words[0], words[1]], ""),
            "send-attachment" => (&["send", words[0], "--file", &self.file], "id"),
            "read-attachment" => {
                let printed = self.run(&["save", words[0], words[1], "-"]).await?;
                return Ok(Some(printed.len().to_string()));
            }
            "update-group" => (&["group", "set", words[0], "--description", words[1]], ""),
            "add-members" => (&["group", "add", words[0], words[1]], ""),
            "set-admin" => (&["group", "promote", words[0], words[1]], ""),
            "remove-members" => (&["group", "remove", words[0], words[1]], ""),
            "set-policy" => {
                let who = if words[1].parse()? {
                    "anyone"
                } else {
                    "admins"
                };
                (&["group", "policy", words[0], "--add", who], "")
            }
            "rotate-keys" => (&["group", "rotate", words[0]], ""),
            "export-secret" => (&["group", "export-secret", words[0], LABEL], ""),
            "create-group" => (&["group", "create", words[0], words[1]], "id"),
            "leave-group" => (&["group", "leave", words[0]], ""),
            "accept-group" => (&["group", "accept", words[0]], ""),
            "decline-group" => (&["group", "decline", words[0]], ""),
            "read-events" => (&["read", "--after", words[0]], ""),
            "list-contacts" => (&["contact", "show", words[0]], "account"),
            "distrust-contact" => (&["contact", "distrust", words[0]], ""),
            "trust-contact" => (&["contact", "trust", words[0]], ""),
            "set-blocked" if words[1].parse()? => (&["contact", "block", words[0]], ""),
            "set-blocked" => (&["contact", "unblock", words[0]], ""),
            "list-blocked" => (&["contact", "blocked"], ""),
            "list-devices" => (&["device", "list"], ""),
            "get-recovery-phrase" => (&["account", "phrase"], ""),
            _ => return Ok(None),
        };
        let printed = self.run(&[&["--json"], command].concat()).await?;
        if field.is_empty() {
            return Ok(Some(String::new()));
        }
        Ok(Some(
            match &serde_json::from_str::<Value>(&printed)?[field] {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            },
        ))
    }

    /// Gives what the command prints.
    pub(super) async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = child::command(&self.program);
        let output = command.arg("--home").arg(&self.home).args(arguments);
        let output = output.output().await;
        let output = output.with_context(|| format!("cannot start {:?}", self.program))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}", complaint.trim_end());
        Ok(String::from_utf8(output.stdout)?)
    }
}
