//! What a new member checks before it accepts a group's state. After these checks it need not trust
//! its inviter about who knows which secret.

use crate::{
    commit::{check_header_signature, decode_core},
    realm::{FEATURES, Realm},
    state::PublicState,
    tree::{Leaf, Node, PathTerms, Position},
    violation::{Violation, ensure},
    wire,
};

impl PublicState {
    /// Checks that a state matches the header that led to it, and that it is consistent. Returns
    /// the state and the leaf that signed the header.
    pub fn verify_for_joiner(
        realm: &Realm,
        parts: impl IntoIterator<Item = wire::StatePart>,
        header: &wire::Header,
    ) -> Result<(Self, Leaf), Violation> {
        let core = decode_core(header)?;
        let state = Self::restore(realm, parts)?;
        ensure(core.group == state.group.as_bytes(), Violation::WrongGroup)?;
        // The hash of a state with renewals is only claimed, and so would prove nothing.
        let fresh = core.epoch == state.epoch && state.renewals == 0;
        ensure(fresh, Violation::WrongEpoch)?;
        ensure(
            header.state_hash == state.hash && header.tag == state.tag,
            Violation::StateHash,
        )?;
        let sender = state
            .tree()
            .leaf(core.sender)
            .ok_or(Violation::UnknownSender)?
            .clone();
        check_header_signature(realm, sender.certificate(), header)?;
        state.check()?;
        Ok((state, sender))
    }

    /// Applies those of the rules S1 to S11 that [`Self::restore`] has not applied already.
    fn check(&self) -> Result<(), Violation> {
        let admins = &self.roles.admins;
        let all_members = admins.iter().all(|admin| self.is_member(*admin));
        ensure(self.has_present_admin() && all_members, Violation::Admins)?;
        let possible = |(account, _)| self.has_rules_2() && !self.has_leaf(account);
        ensure(self.absent().all(possible), Violation::Absent)?;
        ensure(self.features() & !FEATURES == 0, Violation::UnknownField)?;
        self.check_additions()?;
        self.check_links()?;
        let (realm, mut claims) = (&self.realm, Vec::new());
        for leaf in self.tree().leaves() {
            self.check_leaf(leaf)?;
            claims.extend([leaf.certificate.claim(realm), leaf.claim(realm, self.group)]);
        }
        realm.verify_all(&claims)?;
        self.tree()
            .nodes()
            .try_for_each(|(position, node)| self.check_node(position, node))?;
        self.tree()
            .leaves()
            .try_for_each(|leaf| self.check_order(leaf))
    }

    fn check_leaf(&self, leaf: &Leaf) -> Result<(), Violation> {
        let terms = leaf.path_terms();
        let in_order = leaf.joined <= leaf.signed_in()
            && terms.map_or(leaf.joined, |it| it.epoch) <= self.epoch;
        ensure(in_order, Violation::EpochOrder)?;
        ensure(leaf.supports(self.features()), Violation::UpgradeNeeded)?;
        ensure(
            !self.is_revoked(leaf.certificate.device()),
            Violation::Revoked,
        )
    }

    /// Each node above the leaf must be from the leaf's own path or from a later one. Otherwise it
    /// was encrypted to a key that the leaf has since replaced.
    fn check_order(&self, leaf: &Leaf) -> Result<(), Violation> {
        let tree = self.tree();
        let order = |leaf: &Leaf| leaf.path_terms().map(PathTerms::order);
        let mut setters = tree
            .path(leaf.index)
            .filter_map(|at| tree.leaf(tree.node(at)?.setter));
        let fresh = setters.all(|it| it.index == leaf.index || order(it) > order(leaf));
        ensure(fresh, Violation::StaleNode)
    }

    fn check_node(&self, position: Position, node: &Node) -> Result<(), Violation> {
        ensure(node.epoch <= self.epoch, Violation::EpochOrder)?;
        let attested = self
            .tree()
            .leaf(node.setter)
            .filter(|setter| self.tree().path(setter.index).any(|at| at == position))
            .and_then(Leaf::path_terms)
            .filter(|terms| terms.epoch == node.epoch)
            .and_then(|terms| terms.attestations.get(usize::from(position.level) - 1));
        let actual = self.tree().attestation(&self.realm, position, node);
        ensure(attested == Some(&actual), Violation::Attestation)
    }
}
