//! Sheaf's state machine, with the relay's part of one group played in memory.

use std::{collections::BTreeMap, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use harness::{Library, Stopwatch, Update, Welcome};
use prost::Message;
use rand::{RngExt, rand_core::UnwrapErr, rngs::SysRng};
use sheaf_core::group::{
    Author, CommitError, Group, Identity, Opened, PackageSecrets, Proposal, PublicKeys,
    VerifiedWelcome,
};
use sheaf_crypto::{Backend, Secret};
use sheaf_proto::{Certificate, Position, PublicState, Realm, Routing, Verified, wire};

const SUITE: &str = "mm768";
const NOW: u64 = 1_800_000_000;

/// Says what runs.
pub fn about() -> String {
    format!("{SUITE} on the {} back end", Backend::current())
}

/// One turn of a workload, for the page that loads this as a WebAssembly module.
#[cfg(target_family = "wasm")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn answer(line: &str) -> Result<String, String> {
    use std::cell::RefCell;
    thread_local!(static ROOMS: RefCell<harness::Rooms<Relay>> = RefCell::default());
    if line.is_empty() {
        return Ok(about());
    }
    let answer = ROOMS.with_borrow_mut(|it| it.answer(line));
    answer.map_err(|error| error.to_string())
}

/// The group after its last commit.
pub struct Relay {
    state: PublicState,
    header: wire::Header,
    body: wire::Body,
    routing: Routing,
    keys: BTreeMap<Position, Vec<u8>>,
}

/// Somebody who has published a key package.
pub struct Guest {
    me: Rc<Identity>,
    secrets: PackageSecrets,
    bundle: wire::KeyBundle,
}

/// One member's state.
pub struct Member {
    me: Rc<Identity>,
    group: Group,
    keys: PublicKeys,
}

impl Library for Relay {
    type Guest = Guest;
    type Member = Member;

    fn found(name: &str) -> Result<(Self, Member)> {
        let me = identity(&Realm::new("chat.example", SUITE)?, name)?;
        let id = rng().random::<[u8; 16]>().into();
        let (group, commit) = Group::found(&me, id, Default::default(), NOW, &mut rng())?;
        let relay = Self::after(commit, BTreeMap::new(), |header| {
            Verified::founding(&me.realm, header)
        })?;
        let keys = PublicKeys::default();
        Ok((relay, Member { me, group, keys }))
    }

    /// One under each node of the lowest level, which sets every node of the tree.
    fn warming_leaves(size: usize) -> Vec<usize> {
        let realm = Realm::new("chat.example", SUITE).expect("the suite exists");
        let children = realm.suite().children() as usize;
        (1..size).step_by(children).collect()
    }

    fn guest(&self, name: &str) -> Result<Guest> {
        let me = identity(self.state.realm(), name)?;
        let (secrets, bundle) = PackageSecrets::generate(&me, NOW + 86_400, false, &mut rng());
        Ok(Guest {
            me,
            secrets,
            bundle,
        })
    }

    fn add(&mut self, by: &mut Member, guests: &[Guest]) -> Result<()> {
        let proposal = Proposal {
            adds: guests.iter().map(|guest| guest.bundle.clone()).collect(),
            ..Proposal::default()
        };
        let commit = by.commit(&proposal)?;
        self.accept(&commit)?;
        let download = self.download(by)?;
        Self::confirm(by, &download)
    }

    fn welcome(&self, guest: &Guest) -> Result<Welcome> {
        let (state, certificate) = (&self.state, &guest.me.certificate);
        let leaf = state.find_device(certificate.account(), certificate.device());
        let leaf = leaf.context("the guest is not in the group")?.index();
        let share = (self.routing).welcome_share(state.realm(), &self.body.welcome, leaf);
        let parts = state.parts().collect();
        Ok(Welcome {
            message: self.commit_share(share.context("the last commit did not add the guest")?),
            tree: wire::StateParts { parts }.encode_to_vec(),
        })
    }

    fn join(guest: &Guest, welcome: &Welcome) -> Result<Member> {
        let (header, share) = decode_share(&welcome.message)?;
        let parts = wire::StateParts::decode(welcome.tree.as_slice())?.parts;
        let verified = VerifiedWelcome::new(&guest.me, parts, &header)?;
        Ok(Member {
            me: guest.me.clone(),
            group: verified.join(Some(&guest.secrets), &share).group,
            keys: PublicKeys::default(),
        })
    }

    /// As the SDK does it: a first attempt says which keys to fetch, unless all are at hand.
    fn make(&self, by: &mut Member, watch: &mut Stopwatch) -> Result<Update> {
        let proposal = Proposal::default();
        let needed = match watch.time(|| by.commit(&proposal)) {
            Err(CommitError::NeedKeys(needed)) => needed,
            upload => {
                let upload = upload?;
                return Ok(Update { upload, fetched: 0 });
            }
        };
        let positions = needed.tree.iter().map(|(position, _)| position);
        let response = wire::FetchKeysResponse {
            keys: positions.map(|it| self.keys[it].clone()).collect(),
            repair_key: Vec::new(),
        };
        let response = response.encode_to_vec();
        let fetched = response.len();
        watch.time(move || {
            let response = wire::FetchKeysResponse::decode(response.as_slice())?;
            by.keys.supply(&by.me.realm, &needed, response)?;
            let upload = by.commit(&proposal)?;
            by.keys.trim();
            Ok(Update { upload, fetched })
        })
    }

    fn forget_keys(member: &mut Member) {
        member.keys = PublicKeys::default();
    }

    fn accept(&mut self, upload: &[u8]) -> Result<()> {
        let (commit, keys) = (
            wire::Commit::decode(upload)?,
            std::mem::take(&mut self.keys),
        );
        *self = Self::after(commit, keys, |header| self.state.verify(header))?;
        Ok(())
    }

    fn download(&self, member: &Member) -> Result<Vec<u8>> {
        let (realm, leaf) = (self.state.realm(), member.group.leaf_index());
        let share = self.routing.share(realm, &self.body.ciphertext, leaf);
        Ok(self.commit_share(share.unwrap_or_default()))
    }

    fn confirm(member: &mut Member, download: &[u8]) -> Result<()> {
        member.receive(download, Author::Me(None))
    }

    fn apply(member: &mut Member, download: &[u8]) -> Result<()> {
        member.receive(download, Author::Other)
    }

    fn seal(Member { me, group, .. }: &mut Member, words: &str) -> Result<Vec<u8>> {
        let id = rng().random::<[u8; 16]>().into();
        let post = wire::Post {
            text: words.into(),
            ..Default::default()
        };
        let content = wire::Content::new(NOW, wire::content::Kind::Post(post));
        let sealed = group.seal(me, id, &content, &mut rng());
        Ok(sealed.context("no key is left")?.encode_to_vec())
    }

    /// A sender spends its key only when it opens its own message from the log.
    fn read_back(member: &mut Member, sealed: &[u8]) -> Result<()> {
        let sealed = wire::SealedMessage::decode(sealed)?;
        text_of(member.group.open_as(&member.me, &sealed).ok()).map(drop)
    }

    fn open(member: &mut Member, sealed: &[u8]) -> Result<Vec<u8>> {
        text_of(
            member
                .group
                .open(&wire::SealedMessage::decode(sealed)?)
                .ok(),
        )
    }

    fn authenticator(member: &Member) -> Result<Vec<u8>> {
        let authenticator = member.group.authenticator();
        Ok(authenticator.context("the epoch did not open")?.to_vec())
    }
}

impl Relay {
    /// Checks a commit as the relay does, and adds its keys to `keys`.
    fn after(
        commit: wire::Commit,
        mut keys: BTreeMap<Position, Vec<u8>>,
        verify: impl FnOnce(&wire::Header) -> Result<Verified, sheaf_proto::Violation>,
    ) -> Result<Self> {
        let (header, body) = commit.header.zip(commit.body).context("half a commit")?;
        let verified = verify(&header)?;
        let routing = verified.check_body(&body)?;
        keys.extend(verified.new_keys(&body).map(|(at, key)| (at, key.to_vec())));
        Ok(Self {
            state: verified.state().clone(),
            header,
            body,
            routing,
            keys,
        })
    }

    fn commit_share(&self, share: Vec<u8>) -> Vec<u8> {
        let header = Some(self.header.clone());
        wire::CommitShare {
            header,
            share,
            ..Default::default()
        }
        .encode_to_vec()
    }
}

impl Member {
    fn commit(&mut self, proposal: &Proposal) -> Result<Vec<u8>, CommitError> {
        let commit = (self.group).commit(&self.me, proposal, &self.keys, NOW, &mut rng())?;
        Ok(commit.encode_to_vec())
    }

    fn receive(&mut self, download: &[u8], by: Author) -> Result<()> {
        let (header, share) = decode_share(download)?;
        let author = self.group.receive_commit(&header, &share, &[])?.author;
        ensure!(
            author == by,
            "a commit by {by:?} passed for one by {author:?}"
        );
        Ok(())
    }
}

fn text_of(opened: Option<Opened>) -> Result<Vec<u8>> {
    let content = opened.context("a message is unreadable")?.content;
    match wire::Content::decode(content.as_slice())?.kind {
        Some(wire::content::Kind::Post(post)) => Ok(post.text.into_bytes()),
        _ => bail!("a message is no post"),
    }
}

fn decode_share(download: &[u8]) -> Result<(wire::Header, Vec<u8>)> {
    let wire::CommitShare { header, share, .. } = wire::CommitShare::decode(download)?;
    Ok((header.context("a commit has no header")?, share))
}

/// The only device of a new account.
fn identity(realm: &Realm, name: &str) -> Result<Rc<Identity>> {
    let new_key = || {
        realm
            .suite()
            .signatures()
            .signer(&Secret::random(&mut rng()))
    };
    let (account, signer) = (new_key(), new_key());
    Ok(Rc::new(Identity {
        realm: realm.clone(),
        certificate: Certificate::issue(realm, &name.parse()?, &*account, signer.public_key()),
        signer,
    }))
}

/// The SDK's source of randomness.
fn rng() -> UnwrapErr<SysRng> {
    UnwrapErr(SysRng)
}
