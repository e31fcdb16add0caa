//! What a member of an MLS group downloads for the same updates, calculated from measured sizes.
//!
//! MLS starts each week with a full tree, which is its best case, and is charged no framing.

// Bytes, from mls-rs 0.57.0 with `ML_KEM_768_X25519` and names of 11 bytes.
/// A commit, without its path's nodes and its proposals.
const COMMIT: usize = 1_565;
/// A node of the path, without its ciphertexts.
const NODE: usize = 1_220;
const CIPHERTEXT: usize = 1_171;
/// An Update proposal, and a commit's reference to one.
const PROPOSAL: usize = 1_497;
const REFERENCE: usize = 34;

/// Seconds between two commits of proposals.
const ROUND: u64 = 12 * 60 * 60;

/// The mean over all members, by commits or by proposals, whichever is less. Each update is a time and a leaf.
pub fn download(size: usize, updates: &[(u64, usize)]) -> f64 {
    let total = |rounds: &mut dyn Iterator<Item = &[(u64, usize)]>| {
        let mut tree = Tree::full(size);
        let leaves = |round: &[(u64, usize)]| Vec::from_iter(round.iter().map(|it| it.1));
        rounds.map(|it| tree.round(&leaves(it))).sum::<usize>()
    };
    let commits = total(&mut updates.chunks(1));
    let proposals = total(&mut updates.chunk_by(|a, b| a.0 / ROUND == b.0 / ROUND));
    // Nobody downloads its own.
    commits.min(proposals) as f64 * (size - 1) as f64 / size as f64
}

/// For each level from the leaves up, which nodes have a key.
struct Tree(Vec<Vec<bool>>);

impl Tree {
    fn full(size: usize) -> Self {
        let places = size.next_power_of_two();
        // A node has a key only if its right half has a member.
        let has_key = |level: u32, index: usize| (index << level) + (1_usize << level) / 2 < size;
        let level = |level: u32| Vec::from_iter((0..places >> level).map(|it| has_key(level, it)));
        Self((0..=places.ilog2()).map(level).collect())
    }

    /// The bytes of a proposal by each of these leaves but the last, which commits them with its own path.
    fn round(&mut self, leaves: &[usize]) -> usize {
        let Some((&committer, proposers)) = leaves.split_last() else {
            return 0;
        };
        let mut bytes = COMMIT + proposers.len() * (PROPOSAL + REFERENCE);
        for level in 1..self.0.len() {
            for proposer in proposers {
                self.0[level][proposer >> level] = false;
            }
            let recipients = self.resolution(level - 1, (committer >> (level - 1)) ^ 1);
            self.0[level][committer >> level] = recipients > 0;
            bytes += recipients.min(1) * NODE + recipients * CIPHERTEXT;
        }
        bytes
    }

    fn resolution(&self, level: usize, index: usize) -> usize {
        match self.0[level][index] {
            true => 1,
            false if level == 0 => 0,
            false => {
                self.resolution(level - 1, 2 * index) + self.resolution(level - 1, 2 * index + 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes are those of mls-rs's own commits. Its lengths of lists take a few bytes more.
    #[test]
    fn the_calculation_is_just_below_what_mls_rs_sends() {
        let (mut tree, everybody) = (Tree::full(37), Vec::from_iter(0..37));
        for (leaves, commit) in [
            (&[0][..], 15_911),
            (&[36], 6_347),
            (&[5, 0], 18_289),
            (&[9, 20, 36, 30], 25_384),
            (&[1, 12, 17, 25, 28, 33, 14], 41_880),
            (&[2], 35_820),
            (&everybody, 47_390),
        ] {
            let calculated = tree.round(leaves) - (leaves.len() - 1) * PROPOSAL;
            assert!((commit - 20..=commit).contains(&calculated), "{calculated}");
        }
    }

    #[test]
    fn mls_gets_the_cheaper_way() {
        // A pair's proposal is smaller than its commit.
        assert_eq!(
            download(2, &[(0, 0), (1, 1)]),
            (1_497.0 + 34.0 + 3_956.0) / 2.0
        );
        // One proposal blanks a path, and each later commit from afar pays for that.
        let mut updates = vec![(0, 0)];
        updates.extend((0..5).map(|round| (round * ROUND, 1_023)));
        let commits = 6.0 * (1_565.0 + 10.0 * 2_391.0);
        assert_eq!(download(1_024, &updates), commits * 1_023.0 / 1_024.0);
    }
}
