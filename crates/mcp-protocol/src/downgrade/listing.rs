//! The entries of a server's lists.

use mcp_types::{Prompt, PromptArgument, Resource, ResourceTemplate, Tool};

use super::{Downgrade, fold_title, output};
use crate::Revision;

impl Downgrade for Tool {
    fn downgrade(&mut self, revision: Revision) {
        if revision.is_modern() {
            return;
        }
        output::objects_for_booleans(&mut self.input_schema);
        if revision < Revision::V2025_11_25 {
            self.icons = None;
        }
        if revision >= Revision::V2025_06_18 {
            self.output_schema = self.output_schema.take().map(output::object_schema);
            return;
        }
        self.output_schema = None;
        if revision < Revision::V2025_03_26 {
            let annotated = self.annotations.take().and_then(|annotations| annotations.title);
            fold_title(&mut self.title.take().or(annotated), &mut self.description);
        } else if let Some(title) = self.title.take() {
            self.annotations.get_or_insert_default().title = Some(title);
        }
    }
}

macro_rules! entries {
    ($($type:ty: $part:ident),*) => {$(
        impl Downgrade for $type {
            fn downgrade(&mut self, revision: Revision) {
                if revision < Revision::V2025_11_25 {
                    self.icons = None;
                }
                if revision < Revision::V2025_06_18 {
                    fold_title(&mut self.title, &mut self.description);
                    self.$part.downgrade(revision);
                }
            }
        }
    )*};
}

entries!(Resource: annotations, ResourceTemplate: annotations, Prompt: arguments);

impl Downgrade for PromptArgument {
    fn downgrade(&mut self, revision: Revision) {
        if revision < Revision::V2025_06_18 {
            fold_title(&mut self.title, &mut self.description);
        }
    }
}
