//! One line of a table.

use serde_json::{Map, Value};

use super::figure::Figure;
use crate::load::workload::Workload;

/// The figures of one measurement. All rows of a workload have the same columns.
pub(crate) struct Row {
    pub(crate) workload: Workload,
    pub(crate) subject: Subject,
    pub(crate) figures: Vec<Figure>,
}

/// What was measured.
pub(crate) enum Subject {
    /// A number of members or devices.
    Members {
        count: usize,
        /// How many of them stayed connected and had their bytes counted, if not all took part.
        sample: Option<usize>,
        /// Whether the group's tree was fresh or full, in a workload that measures both.
        tree: Option<&'static str>,
    },
    /// One device, driven through the interface of this name.
    Through(&'static str),
    /// One thing that a device does, perhaps on a home of a named size.
    Work {
        name: &'static str,
        home: Option<&'static str>,
    },
}

impl Row {
    /// Names the row in an error.
    pub(super) fn name(&self) -> String {
        match self.subject {
            Subject::Members { .. } => self.workload.to_string(),
            Subject::Through(interface) => format!("{} through {interface}", self.workload),
            Subject::Work { name, .. } => name.to_owned(),
        }
    }

    pub(super) fn members(&self) -> usize {
        match self.subject {
            Subject::Members { count, .. } => count,
            Subject::Through(_) | Subject::Work { .. } => 1,
        }
    }

    pub(super) fn tree(&self) -> Option<&'static str> {
        match self.subject {
            Subject::Members { tree, .. } => tree,
            Subject::Through(_) | Subject::Work { .. } => None,
        }
    }

    /// The columns that come before the figures, each with its heading.
    pub(super) fn labels(&self) -> Vec<(&'static str, Value)> {
        match self.subject {
            Subject::Members {
                count,
                sample,
                tree,
            } => {
                let mut labels = vec![("members", count.into())];
                labels.extend(sample.map(|it| ("sample", it.into())));
                labels.extend(tree.map(|it| ("tree", it.into())));
                labels
            }
            Subject::Through(interface) => vec![("through", interface.into())],
            Subject::Work { name, home } => {
                let home = home.map(|it| ("home", it.into()));
                [("work", name.into())].into_iter().chain(home).collect()
            }
        }
    }

    pub(super) fn json(&self) -> Value {
        let mut row = Map::new();
        row.insert("workload".into(), self.workload.to_string().into());
        row.extend(self.labels().into_iter().map(|it| (it.0.into(), it.1)));
        row.extend(self.figures.iter().flat_map(Figure::json));
        row.into()
    }
}
