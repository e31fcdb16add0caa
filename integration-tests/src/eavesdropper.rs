//! An attacker who has stolen a device's secrets and recorded all traffic. It tries every key that
//! can be derived from them, so that tests can check forward secrecy and recovery from a theft.
//!
//! The derivations are written out again here, from the protocol and not from the SDK. The secrets
//! carry no labels, so each is tried in every role. Derivation alone has no end, so a derived secret
//! is kept only if the traffic confirms it: by a key's hash, by a tag, or by opening a ciphertext.

use std::collections::BTreeSet;

use prost::Message;
use sheaf_crypto::{Secret, aead, kdf};
use sheaf_proto::{Draft, GroupId, KeyKind, PublicState, Realm, Verified, wire};

type Key = [u8; 32];

/// What the eavesdropper ends up with.
pub struct Loot {
    /// In the order in which they were sent.
    pub texts: Vec<String>,
    /// The epochs whose epoch secret it has, counting those of commits that never got into the log.
    pub epochs: Vec<u64>,
}

/// All the traffic, cut into what a key might open.
pub struct Recording {
    realm: Realm,
    states: Vec<PublicState>,
    /// The states after renewals, also after those that never got into the log.
    renewed: Vec<PublicState>,
    shares: Vec<Share>,
    /// Each with its associated data.
    messages: Vec<(wire::SealedMessage, Vec<u8>)>,
}

/// One recipient's part of a path's ciphertext, a welcome or a repair.
#[derive(PartialEq)]
struct Share {
    kind: KeyKind,
    bytes: Vec<u8>,
    aad: Vec<u8>,
}

struct Closure<'a> {
    traffic: &'a Recording,
    /// The height of the highest sender tree, which also bounds a chain of path secrets.
    depth: u8,
    known: BTreeSet<Key>,
    untried: Vec<Key>,
    inits: Vec<Key>,
    commit_secrets: BTreeSet<Key>,
    /// Indexes of the traffic's states.
    opened: BTreeSet<usize>,
}

impl Closure<'_> {
    fn learn(&mut self, secret: Key) {
        if self.known.insert(secret) {
            self.untried.push(secret);
        }
    }

    /// Every plaintext starts with a secret: a path's, a joiner secret or an init secret.
    fn try_as_seed(&mut self, seed: &Key) {
        let (traffic, seed) = (self.traffic, Secret::from_slice(seed).unwrap());
        for Share { kind, bytes, aad } in &traffic.shares {
            if let Ok(plaintext) = traffic.realm.scheme(*kind).decrypt(&seed, bytes, aad) {
                self.learn(*plaintext.expose().first_chunk().unwrap());
            }
        }
    }

    fn try_in_schedule(&mut self, secret: Key) {
        let upwards = std::iter::successors(Some(secret), |it| Some(derive(it, "path", &[])));
        let mut pairs = Vec::new();
        for path_secret in upwards.take(self.depth.into()) {
            let seed = derive(&path_secret, "node", &[]);
            let hash = self.traffic.key_hash(KeyKind::Tree, &seed);
            if self.traffic.all_states().any(|state| state.has_key(&hash)) {
                self.learn(seed);
            }
            if self.commit_secrets.insert(path_secret) {
                pairs.extend(self.inits.iter().map(|init| [*init, path_secret]));
            }
        }
        self.inits.push(secret);
        pairs.extend(self.commit_secrets.iter().map(|commit| [secret, *commit]));

        for (index, state) in self.traffic.states.iter().enumerate() {
            if self.opened.contains(&index) {
                continue;
            }
            let context = state.context();
            let joiners = pairs
                .iter()
                .map(|pair| derive(pair.as_flattened(), "joiner", &context));
            let epochs = joiners
                .chain([secret])
                .map(|joiner| derive(&joiner, "epoch", &context));
            let confirms = self.traffic.confirmation(state);
            if let Some(epoch) = epochs.chain([secret]).find(confirms) {
                self.opened.insert(index);
                for label in ["init", "messages", "repair", "exporter", "authenticator"] {
                    self.learn(derive(&epoch, label, &[]));
                }
            }
        }
    }

    /// Tries each secret as the message's key, as each link of its chain and as each subtree.
    fn read(&self, message: &wire::SealedMessage, aad: &[u8]) -> Option<String> {
        let keys = self.known.iter().flat_map(|secret| {
            let links = (0..message.generation).map(|steps| message_key(*secret, 0, 0, steps));
            let subtrees = (0..=self.depth)
                .map(|height| message_key(*secret, height, message.sender, message.generation));
            links
                .chain(subtrees)
                .chain([Secret::from_slice(secret).unwrap()])
        });
        let padded = { keys }.find_map(|key| aead::open(&key, aad, &message.ciphertext).ok())?;
        let signed = wire::SignedContent::decode_length_delimited(padded.expose()).unwrap();
        match wire::Content::decode(&signed.content[..]).unwrap().kind? {
            wire::content::Kind::Post(post) => Some(post.text),
            _ => None,
        }
    }
}

impl Recording {
    /// Starts empty. Commits are added in the order of their epochs.
    pub fn new(realm: &Realm) -> Self {
        let (states, renewed, shares, messages) = Default::default();
        Self {
            realm: realm.clone(),
            states,
            renewed,
            shares,
            messages,
        }
    }

    /// Everything that follows from the `stolen` secrets.
    pub fn eavesdrop(&self, stolen: &[Secret]) -> Loot {
        let depths = self.states.iter().map(height);
        let mut closure = Closure {
            traffic: self,
            depth: depths.max().unwrap(),
            known: BTreeSet::new(),
            untried: Vec::new(),
            inits: Vec::new(),
            commit_secrets: BTreeSet::new(),
            opened: BTreeSet::new(),
        };
        stolen
            .iter()
            .chain([&Secret::zero()])
            .for_each(|secret| closure.learn(*secret.expose()));
        while let Some(secret) = closure.untried.pop() {
            closure.try_as_seed(&secret);
            closure.try_in_schedule(secret);
        }
        let read = |(message, aad): &(_, Vec<u8>)| closure.read(message, aad);
        Loot {
            texts: self.messages.iter().filter_map(read).collect(),
            epochs: closure
                .opened
                .iter()
                .map(|&index| self.states[index].epoch())
                .collect(),
        }
    }

    /// Adds a whole commit, as the relay got it.
    pub fn add_commit(&mut self, commit: wire::Commit) {
        let (verified, body) = (
            self.add_header(&commit.header.unwrap()),
            commit.body.unwrap(),
        );
        let (state, routing) = (verified.state(), verified.check_body(&body).unwrap());
        for leaf in 0..state.tree().capacity() {
            let share = routing.share(&self.realm, &body.ciphertext, leaf);
            self.keep(KeyKind::Tree, share, state.context());
            let share = routing.welcome_share(&self.realm, &body.welcome, leaf);
            self.keep(KeyKind::Welcome, share, state.context());
        }
    }

    /// Adds a whole renewal, as the relay got it.
    pub fn add_renewal(&mut self, renewal: wire::RenewalSubmission) {
        let (header, body) = (renewal.header.unwrap(), renewal.body.unwrap());
        let renewed = self
            .all_states()
            .find_map(|it| it.verify_renewal(&header).ok())
            .unwrap();
        let (state, routing) = (renewed.state(), renewed.check_body(&body).unwrap());
        for leaf in 0..state.tree().capacity() {
            let share = routing.share(&self.realm, &body.ciphertext, leaf);
            self.keep(KeyKind::Tree, share, state.renewal_context(renewed.leaf()));
        }
        self.renewed.push(state.clone());
    }

    fn all_states(&self) -> impl Iterator<Item = &PublicState> {
        self.states.iter().chain(&self.renewed)
    }

    /// Adds a commit or a welcome, as one member got it, in a group without renewals.
    pub fn add_share(&mut self, wire::CommitShare { header, share, .. }: wire::CommitShare) {
        let context = self.add_header(&header.unwrap()).state().context();
        for kind in [KeyKind::Tree, KeyKind::Welcome] {
            self.keep(kind, Some(share.clone()), context.clone());
        }
    }

    fn add_header(&mut self, header: &wire::Header) -> Verified {
        let follows = |state: &PublicState| Some((state.clone(), state.verify(header).ok()?));
        let (before, verified) = self.all_states().find_map(follows).unzip();
        let verified = verified.unwrap_or_else(|| Verified::founding(&self.realm, header).unwrap());
        let (state, core) = (verified.state(), verified.core());
        if let Some((repair, before)) = core.repair.as_ref().zip(before) {
            let shape = Draft::repair_shape(repair.blanks);
            for recipient in 0..shape.recipients {
                let scheme = self.realm.scheme(KeyKind::Repair);
                let share = scheme
                    .extract(&repair.ciphertext, &[shape], recipient)
                    .unwrap();
                self.keep(
                    KeyKind::Repair,
                    Some(share),
                    before.repair_context(core.sender),
                );
            }
        }
        if self.states.iter().all(|it| it.context() != state.context()) {
            self.states.push(state.clone());
        }
        verified
    }

    fn keep(&mut self, kind: KeyKind, bytes: Option<Vec<u8>>, aad: Vec<u8>) {
        let share = bytes.map(|bytes| Share { kind, bytes, aad });
        self.shares
            .extend(share.filter(|share| !self.shares.contains(share)));
    }

    /// Adds a message, once for each of the rival commits for its epoch.
    pub fn add_message(&mut self, group: GroupId, message: wire::SealedMessage) {
        let rivals = self.rivals(group, message.epoch);
        let envelopes = Vec::from_iter(rivals.map(|it| self.envelope(it, &message)));
        assert!(!envelopes.is_empty(), "a message of an unknown epoch");
        for aad in envelopes {
            let message = (message.clone(), aad);
            if !self.messages.contains(&message) {
                self.messages.push(message);
            }
        }
    }

    fn rivals(&self, group: GroupId, epoch: u64) -> impl Iterator<Item = &PublicState> {
        (self.states.iter()).filter(move |it| (it.group(), it.epoch()) == (group, epoch))
    }

    fn envelope(&self, state: &PublicState, message: &wire::SealedMessage) -> Vec<u8> {
        let encoder = self.realm.encode("envelope").bytes(&state.context());
        encoder
            .number(message.sender)
            .number(message.generation)
            .bytes(&message.id)
            .finish()
    }

    /// A test for the epoch secret of `state`. Opening a message is much cheaper than making the
    /// repair key that the tag names, so the tag serves only epochs with none or with rivals.
    fn confirmation<'a>(&'a self, state: &'a PublicState) -> impl Fn(&Key) -> bool + 'a {
        let sample = self
            .messages
            .iter()
            .find(|(it, aad)| *aad == self.envelope(state, it))
            .filter(|_| self.rivals(state.group(), state.epoch()).count() == 1);
        let height = height(state);
        move |epoch| match sample {
            Some((message, aad)) => {
                let root = derive(epoch, "messages", &[]);
                let key = message_key(root, height, message.sender, message.generation);
                aead::open(&key, aad, &message.ciphertext).is_ok()
            }
            None => self.key_hash(KeyKind::Repair, &derive(epoch, "repair", &[])) == *state.tag(),
        }
    }

    fn key_hash(&self, kind: KeyKind, seed: &Key) -> Key {
        let key = self
            .realm
            .scheme(kind)
            .public_key(&Secret::from_slice(seed).unwrap());
        self.realm.key_hash(kind, &key)
    }
}

/// Of the epoch's sender tree, which is binary.
fn height(state: &PublicState) -> u8 {
    state.tree().capacity().next_power_of_two().ilog2() as u8
}

/// Walks from a subtree of this height down to the sender's chain, and along that.
fn message_key(mut secret: Key, height: u8, sender: u32, steps: u32) -> Secret {
    for level in (0..height).rev() {
        secret = derive(&secret, "sender-tree", &[(sender >> level & 1) as u8]);
    }
    for _ in 0..steps {
        secret = derive(&secret, "chain", &[]);
    }
    kdf(&secret, "message-key", &[])
}

fn derive(key: &[u8], label: &str, context: &[u8]) -> Key {
    *kdf(key, label, context).expose()
}
