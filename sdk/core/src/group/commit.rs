//! Making commits.

use prost::Message;
use sheaf_crypto::{
    Secret,
    rand_core::CryptoRng,
    suite::{Block, Key},
};
use sheaf_proto::{
    Draft, FEATURES, GroupId, KeyKind, Knock, MessageId, RULES_2, Verified, Violation,
    header_message, wire,
};

use super::{
    Group, Identity, NeededKeys, PublicKeys,
    path::{Path, Recipients},
    schedule::{EpochSecrets, joiner_secret},
    state::OwnCommit,
    welcome,
};

/// How many unanswered commits, and renewals, on one state a device keeps the secrets of. Were an older one to
/// turn up in the log, the device would repair; refusing to make more could stop it for good.
pub(super) const OWN_COMMITS: usize = 256;

/// What a commit is to do. The default one gives the committer new keys.
#[derive(Clone, Default)]
pub struct Proposal {
    /// Every operation but the adds.
    pub operations: Vec<wire::Operation>,
    /// The devices to add.
    pub adds: Vec<wire::KeyBundle>,
    /// The knock that one of them has come by.
    pub knock: Option<Knock>,
    /// What the welcome tells them.
    pub profile: Option<wire::Profile>,
    /// As in [`wire::Core`].
    pub carried_over: bool,
    /// As in [`wire::Core`].
    pub features: u64,
    /// Start from a fresh init secret. A device that cannot open the epoch always does.
    pub repair: bool,
    /// Comes back in [`super::Author::Me`] when the log shows this commit.
    pub label: Option<MessageId>,
}

/// Why no commit or renewal was made.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    /// Fetch these and try again.
    #[error("public keys are missing")]
    NeedKeys(NeededKeys),
    /// The other members would reject it.
    #[error(transparent)]
    Invalid(#[from] Violation),
    /// A key could not be encrypted to.
    #[error(transparent)]
    Crypto(#[from] sheaf_crypto::Error),
}

impl Group {
    /// Makes a group of one, and the commit that tells the relay of it.
    pub fn found(
        me: &Identity,
        id: GroupId,
        mut founding: wire::Founding,
        now: u64,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self, wire::Commit), CommitError> {
        founding.founder = Some(me.certificate.as_wire().clone());
        let features = if founding.absent.is_empty() {
            0
        } else {
            RULES_2
        };
        founding
            .absent
            .iter_mut()
            .for_each(|it| it.since = it.since.min(now));
        let founding = Some(founding);
        let core = wire::Core {
            group: id.to_vec(),
            time: now,
            features,
            founding,
            ..Default::default()
        };
        let draft = Draft::founding(&me.realm, &core)?;
        let plan = Plan {
            draft,
            core,
            init: Secret::random(rng),
            recipients: Some(Vec::new()),
        };
        let (header, body, own) = plan.seal(me, &Proposal::default(), rng)?;
        let mut group = Self::closed(Verified::founding(&me.realm, &header)?.state().clone(), 0);
        group.open_epoch(own.epoch, own.path);
        Ok((
            group,
            wire::Commit {
                header: Some(header),
                body: Some(body),
            },
        ))
    }

    /// Makes a commit and remembers its secrets; store the group before sending it. The group
    /// stays in its epoch until [`Self::receive_commit`] is given the commit that won.
    pub fn commit(
        &mut self,
        me: &Identity,
        proposal: &Proposal,
        keys: &PublicKeys,
        now: u64,
        rng: &mut dyn CryptoRng,
    ) -> Result<wire::Commit, CommitError> {
        let (header, body, own) = self
            .plan(proposal, keys, now, rng)?
            .seal(me, proposal, rng)?;
        self.secrets.forgot_commits |= remember(&mut self.secrets.own_commits, own);
        Ok(wire::Commit {
            header: Some(header),
            body: Some(body),
        })
    }

    fn plan<'k>(
        &self,
        proposal: &Proposal,
        keys: &'k PublicKeys,
        now: u64,
        rng: &mut dyn CryptoRng,
    ) -> Result<Plan<'k>, CommitError> {
        let state = &self.public;
        let adds = proposal.adds.iter().map(|bundle| match &proposal.knock {
            Some(knock) if knock.bundle() == bundle => knock.operation(),
            _ => wire::Operation {
                kind: bundle.package.clone().map(wire::operation::Kind::Add),
            },
        });
        let mut core = wire::Core {
            group: state.group().to_vec(),
            epoch: state.epoch().saturating_add(1),
            time: now.max(state.time()),
            sender: self.leaf,
            operations: proposal.operations.iter().cloned().chain(adds).collect(),
            carried_over: proposal.carried_over,
            features: proposal.features,
            renewals: state.renewals(),
            ..Default::default()
        };
        let init = match &self.secrets.epoch {
            Some(epoch) if !proposal.repair => epoch.init.clone(),
            _ => {
                let needed = NeededKeys {
                    tree: Vec::new(),
                    repair: Some(*state.tag()),
                };
                let current = keys.get(state.tag()).ok_or(CommitError::NeedKeys(needed))?;
                let init = Secret::random(rng);
                core.repair = Some(self.seal_repair(&init, current, rng)?);
                init
            }
        };
        let draft = Draft::new(state, &core)?;
        let recipients = draft
            .needs_path()
            .then(|| keys.of_recipients(draft.tree(), draft.recipients()))
            .transpose()
            .map_err(CommitError::NeedKeys)?;
        Ok(Plan {
            draft,
            core,
            init,
            recipients,
        })
    }

    /// Never to a key older than the previous epoch's: a device removed since would know it.
    fn seal_repair(
        &self,
        init: &Secret,
        current_key: &Key,
        rng: &mut dyn CryptoRng,
    ) -> Result<wire::Repair, CommitError> {
        let scheme = self.public.realm().scheme(KeyKind::Repair);
        let previous = (self.secrets.repair.as_ref())
            .filter(|(epoch, _)| Some(*epoch) == self.public.epoch().checked_sub(1))
            .map(|(_, seed)| scheme.parse_keys(&[&scheme.public_key(seed)]))
            .transpose()?;
        let keys = [current_key]
            .into_iter()
            .chain(previous.iter().flatten())
            .collect();
        let block = Block {
            message: init.expose(),
            keys,
        };
        let ciphertext =
            scheme.encrypt_to(&[block], &self.public.repair_context(self.leaf), rng)?;
        Ok(wire::Repair {
            ciphertext,
            blanks: previous.is_some(),
        })
    }
}

/// Keeps the secrets of an attempt, and says whether that has pushed out the oldest.
pub(super) fn remember<T>(attempts: &mut Vec<T>, attempt: T) -> bool {
    attempts.push(attempt);
    let excess = attempts.len().saturating_sub(OWN_COMMITS);
    attempts.drain(..excess).count() > 0
}

/// A commit for which everything is at hand.
struct Plan<'k> {
    draft: Draft,
    core: wire::Core,
    init: Secret,
    /// Absent if the commit has no path.
    recipients: Option<Recipients<'k>>,
}

impl Plan<'_> {
    fn seal(
        self,
        me: &Identity,
        proposal: &Proposal,
        rng: &mut dyn CryptoRng,
    ) -> Result<(wire::Header, wire::Body, OwnCommit), CommitError> {
        let (
            Self {
                mut draft,
                mut core,
                init,
                recipients,
            },
            realm,
        ) = (self, &me.realm);
        let path = recipients
            .is_some()
            .then(|| Path::generate(realm, draft.tree(), core.sender, rng));
        if let Some(path) = &path {
            let hashes = path.key_hashes();
            let mut leaf_signature = Vec::new();
            draft.set_path(&hashes, FEATURES, |message| {
                leaf_signature = me.signer.sign(message);
                leaf_signature.clone()
            })?;
            core.path = Some(wire::Path {
                key_hashes: hashes.concat(),
                leaf_signature,
                features: FEATURES,
            });
        }
        let core = core.encode_to_vec();
        let (state_hash, context) = draft.hashes(&core)?;

        let mut body = wire::Body::default();
        let (mut commit_secret, mut path_keys) = (Secret::zero(), Vec::new());
        if let Some((path, recipients)) = path.zip(recipients) {
            body.ciphertext = path.seal(realm, recipients, &context, rng)?;
            body.path_keys = path.public_keys;
            (commit_secret, path_keys) = (path.commit_secret, path.keys);
        }

        let joiner = joiner_secret(&init, &commit_secret, &context);
        welcome::seal(me, proposal, &joiner, &context, &mut body, rng)?;
        let epoch = EpochSecrets::derive(&joiner, &context);
        body.repair_key = epoch.repair_key(realm);
        let tag = realm.key_hash(KeyKind::Repair, &body.repair_key);

        let (state_hash, signature) = (state_hash.to_vec(), Vec::new());
        let mut header = wire::Header {
            core,
            state_hash,
            tag: tag.to_vec(),
            signature,
        };
        header.signature = me
            .signer
            .sign(&header_message(realm, &me.certificate, &header));
        Ok((
            header,
            body,
            OwnCommit {
                tag,
                label: proposal.label,
                epoch,
                path: path_keys,
            },
        ))
    }
}
