//! The types and services generated from `sheaf/v1/*.proto`.

#![allow(missing_docs, clippy::large_enum_variant)]

include!(concat!(env!("OUT_DIR"), "/sheaf.v1.rs"));

impl Content {
    /// Kinds that show nothing, and that version 1 does not know, are marked as ignorable.
    pub fn new(time: u64, kind: content::Kind) -> Self {
        use content::Kind::{
            Accepted, Briefing, Card, Erasure, Mark, Missed, PrivateState, Refusal, Resent,
        };
        Self {
            time,
            ignorable: matches!(
                kind,
                Accepted(_)
                    | Resent(_)
                    | Mark(_)
                    | Missed(_)
                    | PrivateState(_)
                    | Card(_)
                    | Briefing(_)
                    | Refusal(_)
                    | Erasure(_)
            ),
            kind: Some(kind),
            acceptance: Vec::new(),
            head: None,
        }
    }

    /// Whether it can bring a notification, and so is worth waking a device for.
    pub fn is_for_people(&self) -> bool {
        match &self.kind {
            Some(content::Kind::Post(post)) => !post.silent,
            kind => matches!(kind, Some(content::Kind::Resent(_))),
        }
    }

    /// The post that it edits, deletes or reacts to.
    pub fn amended(&self) -> Option<crate::MessageId> {
        use content::Kind;
        match self.kind.as_ref()? {
            Kind::Edit(Edit { post, .. })
            | Kind::Deletion(post)
            | Kind::Reaction(Reaction { post, .. }) => crate::MessageId::from_slice(post).ok(),
            _ => None,
        }
    }
}

impl Edit {
    /// Makes the edit, and returns whether that has changed the post.
    pub fn apply_to(&self, post: &mut Post) -> bool {
        let custom = self.custom.clone().or(post.custom.clone());
        let is_news = post.text != self.text || post.custom != custom;
        (post.text, post.custom) = (self.text.clone(), custom);
        is_news
    }
}

macro_rules! debug_without_secrets {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_without_secrets!(Attachment, Briefing, Voucher);
