//! A suite is the set of algorithms that a realm uses. It works on plain bytes, and is the only
//! part of the public-key schemes that the protocol sees.

mod multi_pke;
mod on_bytes;
mod per_recipient;

use std::fmt;
use std::sync::Arc;

pub use self::multi_pke::{Block, Key, MultiPke};
use self::on_bytes::OnBytes;
use self::per_recipient::PerRecipient;
pub use crate::base::signatures::{Signatures, Signed, Signer};
pub use crate::base::suite_names::NAMES;
use crate::base::suite_names::{MM768, MM1024, XWING};
use crate::base::{Error, Level};
use crate::curve::ed25519::Ed25519;
use crate::schemes::dual_signatures::Ed25519MlDsa65;
use crate::schemes::mkem::Mkem;
pub use crate::schemes::mmpke::BlockShape;
use crate::schemes::mmpke::{Generic, Optimized};

/// A named choice of algorithms, set up for one realm. Cheap to clone.
#[derive(Clone)]
pub struct Suite(Arc<Algorithms>);

struct Algorithms {
    name: &'static str,
    children: u32,
    path: Box<dyn MultiPke>,
    welcome: Box<dyn MultiPke>,
    signatures: Box<dyn Signatures>,
}

impl Suite {
    /// Sets up the suite `name`. This expands the realm's matrix, so keep the result.
    pub fn new(name: &str, realm: &str) -> Result<Self, Error> {
        let algorithms = match name {
            MM768 => {
                let mkem = Mkem::for_realm(Level::L768, realm);
                Algorithms {
                    name: MM768,
                    children: 16,
                    path: Box::new(OnBytes(Optimized::new(mkem.clone()))),
                    welcome: Box::new(OnBytes(Generic::new(mkem))),
                    signatures: Box::new(Ed25519),
                }
            }
            MM1024 => {
                let mkem = Mkem::for_realm(Level::L1024, realm);
                Algorithms {
                    name: MM1024,
                    children: 16,
                    path: Box::new(OnBytes(Optimized::new(mkem.clone()))),
                    welcome: Box::new(OnBytes(Generic::new(mkem))),
                    signatures: Box::new(Ed25519MlDsa65),
                }
            }
            XWING => Algorithms {
                name: XWING,
                children: 4,
                path: Box::new(PerRecipient::new("xwing-path", realm)),
                welcome: Box::new(PerRecipient::new("xwing-welcome", realm)),
                signatures: Box::new(Ed25519),
            },
            _ => return Err(Error::UnknownSuite(name.to_owned())),
        };
        Ok(Self(Arc::new(algorithms)))
    }

    /// The name that [`Suite::new`] was given.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// How many children a node of a group's tree has.
    pub fn children(&self) -> u32 {
        self.0.children
    }

    /// The encryption of path secrets, which are short.
    pub fn path(&self) -> &dyn MultiPke {
        &*self.0.path
    }

    /// The encryption of welcomes, which are long.
    ///
    /// A recipient may be able to forge its block's message for the others, so sign it.
    pub fn welcome(&self) -> &dyn MultiPke {
        &*self.0.welcome
    }

    /// The signature scheme.
    pub fn signatures(&self) -> &dyn Signatures {
        &*self.0.signatures
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Suite").field(&self.0.name).finish()
    }
}
