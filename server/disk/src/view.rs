//! Reads rows from cells, hiding the commit in flight.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sled::IVec;

use crate::batch::Writes;
use crate::error::At;
use crate::{Error, KeyRange, Order, Row, layout};

/// The durable contents of the store.
pub(crate) struct View {
    tree: sled::Tree,
    /// The durable values of the cells that the commit in flight changes.
    overlay: BTreeMap<IVec, Option<IVec>>,
    folder: Arc<Path>,
}

/// What a commit does to one cell; `None` is absence.
pub(crate) struct Change {
    pub(crate) key: IVec,
    pub(crate) old: Option<IVec>,
    pub(crate) new: Option<IVec>,
}

impl View {
    pub(crate) fn new(tree: sled::Tree, folder: Arc<Path>) -> Self {
        Self {
            tree,
            overlay: BTreeMap::new(),
            folder,
        }
    }

    /// A view that stays the same while `changes` are applied to the tree.
    pub(crate) fn hiding(self, changes: &[Change]) -> Self {
        let overlay = changes
            .iter()
            .map(|change| (change.key.clone(), change.old.clone()));
        Self {
            overlay: overlay.collect(),
            ..self
        }
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.cell(&layout::head_key(key))?
            .map(|head| self.assemble(key, &head))
            .transpose()
    }

    pub(crate) fn scan(
        &self,
        range: &KeyRange,
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let heads = layout::head_range(range);
        let mut overlaid = order
            .walk(self.overlay.range(heads.clone()))
            .filter_map(|(key, head)| Some((key.clone(), head.clone()?)))
            .peekable();
        let mut untouched = order
            .walk(self.tree.range(heads))
            .filter(|cell| !matches!(cell, Ok((key, _)) if self.overlay.contains_key(key)))
            .peekable();

        let merged = std::iter::from_fn(|| match (overlaid.peek(), untouched.peek()) {
            (Some((old, _)), Some(Ok((key, _)))) if order.precedes(old, key) => {
                overlaid.next().map(Ok)
            }
            (_, None) => overlaid.next().map(Ok),
            _ => untouched.next(),
        });
        merged
            .take(limit)
            .map(|cell| {
                let (head_key, head) = cell.at(&self.folder)?;
                let key = layout::row_key(&head_key);
                let value = self.assemble(&key, &head)?;
                Ok((key, value))
            })
            .collect()
    }

    /// The cells that `writes` would change. Pieces that stay the same are left out.
    pub(crate) fn changes(&self, writes: Writes) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for (row_key, value) in writes {
            let mut old_head = self.cell(&layout::head_key(&row_key))?;
            let old_length = match &old_head {
                Some(head) => self.parse_head(head)?.0,
                None => 0,
            };
            let new_length = value.as_ref().map_or(0, Vec::len);
            for index in 0..layout::cell_count(old_length.max(new_length)) {
                let key = layout::cell_key(&row_key, index);
                let old = match index {
                    0 => old_head.take(),
                    _ => self.cell(&key)?,
                };
                let new = value
                    .as_ref()
                    .and_then(|value| layout::cell_value(value, index));
                if old != new {
                    changes.push(Change { key, old, new });
                }
            }
        }
        Ok(changes)
    }

    fn cell(&self, key: &IVec) -> Result<Option<IVec>, Error> {
        match self.overlay.get(key) {
            Some(old) => Ok(old.clone()),
            None => self.tree.get(key).at(&self.folder),
        }
    }

    fn assemble(&self, key: &[u8], head: &[u8]) -> Result<Vec<u8>, Error> {
        let (length, first) = self.parse_head(head)?;
        let mut value = Vec::with_capacity(length);
        value.extend_from_slice(first);
        for index in 1..layout::cell_count(length) {
            value.extend_from_slice(
                &self
                    .cell(&layout::cell_key(key, index))?
                    .unwrap_or_default(),
            );
        }
        if value.len() != length {
            return Err(Error::damaged(&self.folder, "part of a value is missing"));
        }
        Ok(value)
    }

    fn parse_head<'a>(&self, head: &'a [u8]) -> Result<(usize, &'a [u8]), Error> {
        layout::parse_head(head)
            .filter(|(length, _)| *length <= crate::MAX_VALUE_BYTES)
            .ok_or_else(|| Error::damaged(&self.folder, "a value has an impossible length"))
    }
}
