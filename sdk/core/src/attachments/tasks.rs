//! What is left to do about attachments. A task is stored together with the change that calls for
//! it, so a crash cannot leave a deleted message's file behind.

use sheaf_proto::wire;

use super::id::{FileId, Scope};
use crate::{
    Effect, Error,
    clock::DAY,
    records::history::Fetched,
    store::{Key, Record, Table},
    transaction::Transaction,
};

/// Tasks that are read at a time.
const BATCH: usize = 64;
/// How many files of the largest size are fetched unasked in a day. Without this limit, a sender
/// could fill the disk by naming one blob again and again.
const DAILY_FILES: u64 = 100;

/// What the host is to do with a file. The numbers are stored.
#[derive(Clone, Copy)]
pub enum Task {
    /// Download it.
    Fetch = 0,
    /// Delete it from the home.
    Remove = 1,
    /// Delete its blob at the relay.
    Release = 2,
}

impl Task {
    fn key(self, file: FileId) -> Key {
        Table::AttachmentTasks.key(&[&[self as u8], &file.to_bytes()])
    }
}

/// Has a file fetched before anybody asks for it, if it is small enough and the day has room.
pub(crate) fn note_arrival(tx: &mut Transaction, file: FileId, size: u64) -> Result<(), Error> {
    let (most, day, key) = (
        tx.env.auto_download,
        tx.now() / DAY,
        Table::Fetched.key(&[]),
    );
    let fetched: Fetched = tx.vault.load_or_default(&key)?;
    let bytes = size.saturating_add(if fetched.day == day { fetched.bytes } else { 0 });
    if most > 0 && size <= most && bytes <= most.saturating_mul(DAILY_FILES) {
        tx.vault.save(key, &Fetched { day, bytes });
        add(tx, Task::Fetch, file, Vec::new());
    }
    Ok(())
}

/// Has the file of a message that is gone deleted. Its blob goes too if the message was this
/// account's `own`. Anybody else's message may name a blob of ours, which must then stay.
pub(crate) fn note_removal(
    tx: &mut Transaction,
    file: FileId,
    attachment: &wire::Attachment,
    own: bool,
) {
    tx.vault.delete(Task::Fetch.key(file));
    add(tx, Task::Remove, file, Vec::new());
    if own {
        release(tx, file, attachment);
    }
}

pub(crate) fn release(tx: &mut Transaction, file: FileId, attachment: &wire::Attachment) {
    add(tx, Task::Release, file, attachment.blob.clone());
}

/// Some of the tasks of one kind. Those of [`Task::Release`] come with the blob's id.
pub(crate) fn tasks(
    tx: &Transaction,
    task: Task,
    scope: Scope,
) -> Result<Vec<(FileId, Vec<u8>)>, Error> {
    let start = scope.prefix();
    let prefix = Table::AttachmentTasks.key(&[&[task as u8], &start]);
    let rows = tx.vault.scan_from(&prefix, &[], BATCH)?.into_iter();
    rows.map(|(key, record)| {
        let file = FileId::from_bytes(&[&start[..], &key].concat());
        Ok((
            file.ok_or_else(|| Error::damaged("a file's name"))?,
            record.data,
        ))
    })
    .collect()
}

pub(crate) fn has_task(tx: &Transaction, task: Task, file: FileId) -> Result<bool, Error> {
    tx.vault.contains(&task.key(file))
}

pub(crate) fn finish_tasks(tx: &mut Transaction, task: Task, files: &[FileId]) {
    files
        .iter()
        .for_each(|file| tx.vault.delete(task.key(*file)));
}

fn add(tx: &mut Transaction, task: Task, file: FileId, data: Vec<u8>) {
    tx.vault.put(task.key(file), Record::plain(data));
    tx.emit(Effect::AttachmentTask);
}
