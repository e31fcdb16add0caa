//! A group as rows of a store. Only the rows that changed are written, never the whole group.

use imbl::ordmap::DiffItem;
use prost::Message;
use sheaf_crypto::Secret;
use sheaf_proto::{PublicState, Realm, wire};

use super::{
    Group,
    chains::Link,
    path::PathKey,
    schedule::{EpochSecrets, OpenEpoch},
    state::{OwnCommit, Secrets},
};
use crate::{
    records::group::{CHAIN, COUNTER, CommitLayout, KeyLayout, Layout, SECRETS, STATE},
    store::Record,
};

/// One change to a group's rows.
pub struct SavedRow {
    /// Unique within the group.
    pub key: Vec<u8>,
    /// Whether the row holds secrets, and so must be erasable.
    pub secret: bool,
    /// `None` deletes the row.
    pub record: Option<Record>,
}

impl Group {
    /// The rows in which this group differs from `old`; without one, all of them.
    pub fn changed_rows(&self, old: Option<&Self>) -> Vec<SavedRow> {
        let mut rows = Vec::new();
        let mut row = |kind: u8, key: &[u8], record: Option<Record>| {
            let secret = matches!(kind, SECRETS | CHAIN);
            rows.push(SavedRow {
                key: [&[kind], key].concat(),
                secret,
                record,
            });
        };
        let place = |it: &Self| (it.public.context(), it.public.renewals());
        if old.is_none_or(|old| place(old) != place(self)) {
            for slot in self.public.changed_slots(old.map(|old| &old.public)) {
                let part = self.public.part(slot);
                row(
                    STATE,
                    &slot.to_bytes(),
                    part.map(|part| Record::plain(part.encode_to_vec())),
                );
            }
        }
        if old.is_none_or(|old| old.secrets != self.secrets) {
            row(SECRETS, &[], Some(self.secrets.to_record()));
        }
        let (chains, counters) = old
            .map(|it| (it.chains.clone(), it.counters.clone()))
            .unwrap_or_default();
        for ((height, index), link) in chains.0.diff(&self.chains.0).map(change) {
            let record = link.map(|link| Record {
                secrets: vec![link.secret.clone()],
                data: link.generation.to_be_bytes().to_vec(),
            });
            row(
                CHAIN,
                &[&[*height][..], &index.to_be_bytes()].concat(),
                record,
            );
        }
        for (leaf, counter) in counters.diff(&self.counters).map(change) {
            let record = counter.map(Record::of);
            row(COUNTER, &leaf.to_be_bytes(), record);
        }
        rows
    }

    /// Puts a group together from its rows. `None` if they are not those of one.
    pub fn from_rows(realm: &Realm, leaf: u32, rows: Vec<(Vec<u8>, Record)>) -> Option<Self> {
        let states = rows.iter().filter(|(key, _)| key.first() == Some(&STATE));
        let parts = states.map(|(_, record)| wire::StatePart::decode(record.data.as_slice()).ok());
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        let mut group = Self::closed(PublicState::restore(realm, parts).ok()?, leaf);
        let number = |bytes: &[u8]| Some(u32::from_be_bytes(bytes.try_into().ok()?));
        for (key, mut record) in rows {
            match key.as_slice() {
                [STATE, ..] => {}
                [SECRETS] => group.secrets = Secrets::from_record(record)?,
                [CHAIN, height, index @ ..] => {
                    let link = Link {
                        generation: number(&record.data)?,
                        secret: record.secrets.pop()?,
                    };
                    group.chains.0.insert((*height, number(index)?), link);
                }
                [COUNTER, leaf @ ..] => {
                    group.counters.insert(number(leaf)?, record.parse().ok()?);
                }
                _ => return None,
            }
        }
        Some(group)
    }
}

fn change<'a, K, V>(item: DiffItem<'a, 'a, K, V>) -> (&'a K, Option<&'a V>) {
    match item {
        DiffItem::Add(key, value)
        | DiffItem::Update {
            new: (key, value), ..
        } => (key, Some(value)),
        DiffItem::Remove(key, _) => (key, None),
    }
}

impl Secrets {
    fn to_record(&self) -> Record {
        let mut secrets = Vec::new();
        secrets.extend(self.epoch.iter().flat_map(OpenEpoch::secrets));
        secrets.extend(self.repair.iter().map(|(_, seed)| seed.clone()));
        let path = save_path(&self.path, &mut secrets);
        let own_commits = self.own_commits.iter().map(|own| {
            secrets.extend(own.epoch.open.secrets());
            secrets.extend([own.epoch.message_root.clone(), own.epoch.repair.clone()]);
            CommitLayout {
                tag: own.tag,
                label: own.label,
                path: save_path(&own.path, &mut secrets),
            }
        });
        let own_commits = own_commits.collect();
        let own_renewals = self.own_renewals.iter();
        let own_renewals = own_renewals.map(|path| save_path(path, &mut secrets));
        let layout = Layout {
            open: self.epoch.is_some(),
            last_open: self.repair.as_ref().map(|(epoch, _)| *epoch),
            path,
            own_commits,
            forgot_commits: self.forgot_commits,
            own_renewals: own_renewals.collect(),
        };
        Record::with_secrets(secrets, &layout)
    }

    fn from_record(record: Record) -> Option<Self> {
        let layout: Layout = record.parse().ok()?;
        let secrets = &mut record.secrets.into_iter();
        let mut this = Self {
            forgot_commits: layout.forgot_commits,
            ..Self::default()
        };
        if layout.open {
            this.epoch = Some(OpenEpoch::load(secrets)?);
        }
        if let Some(epoch) = layout.last_open {
            this.repair = Some((epoch, secrets.next()?));
        }
        this.path = load_path(layout.path, secrets)?;
        for CommitLayout { tag, label, path } in layout.own_commits {
            let open = OpenEpoch::load(secrets)?;
            let epoch = EpochSecrets {
                open,
                message_root: secrets.next()?,
                repair: secrets.next()?,
            };
            this.own_commits.push(OwnCommit {
                tag,
                label,
                epoch,
                path: load_path(path, secrets)?,
            });
        }
        for path in layout.own_renewals {
            this.own_renewals.push(load_path(path, secrets)?);
        }
        Some(this)
    }
}

impl OpenEpoch {
    fn secrets(&self) -> [Secret; 3] {
        [
            self.init.clone(),
            self.exporter.clone(),
            self.authenticator.clone(),
        ]
    }

    fn load(secrets: &mut impl Iterator<Item = Secret>) -> Option<Self> {
        Some(Self {
            init: secrets.next()?,
            exporter: secrets.next()?,
            authenticator: secrets.next()?,
        })
    }
}

fn save_path(path: &[PathKey], secrets: &mut Vec<Secret>) -> Vec<KeyLayout> {
    secrets.extend(path.iter().map(|key| key.seed.clone()));
    path.iter()
        .map(|key| KeyLayout {
            position: key.position.into(),
            hash: key.hash,
        })
        .collect()
}

fn load_path(
    path: Vec<KeyLayout>,
    secrets: &mut impl Iterator<Item = Secret>,
) -> Option<Vec<PathKey>> {
    let load = |KeyLayout { position, hash }| {
        Some(PathKey {
            position: position.into(),
            hash,
            seed: secrets.next()?,
        })
    };
    path.into_iter().map(load).collect()
}
