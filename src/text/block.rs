//! A block is the part of a document's layout that a sentence lies in.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    Paragraph,
    Heading,
    ListItem,
    Checkbox,
    Table,
    Quote,
    /// A program's output that was pasted outside a code block.
    Log,
}

impl Block {
    /// Parses a value of the tables' `block` column.
    pub fn named(name: &str) -> Option<Self> {
        use Block::*;
        [Paragraph, Heading, ListItem, Checkbox, Table, Quote, Log].into_iter().find(|block| block.name() == name)
    }

    /// Returns the value of the tables' `block` column.
    pub fn name(self) -> &'static str {
        match self {
            Block::Paragraph => "paragraph",
            Block::Heading => "heading",
            Block::ListItem => "list_item",
            Block::Checkbox => "checkbox",
            Block::Table => "table",
            Block::Quote => "quote",
            Block::Log => "log",
        }
    }
}

/// The place of a cell in its table. The header is row 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The table's index among those of the field.
    pub table: u32,
    pub row: u32,
    pub column: u32,
}
