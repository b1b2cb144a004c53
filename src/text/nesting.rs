//! Follows the headings, lists, quotes and tables that are open, to tell which block a text lies in.

use super::{Block, Cell};

/// An end tag closes an element only among this many innermost ones, which keeps the time linear.
const REACH: usize = 16;

/// An element that decides the block of the text in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    Heading,
    List,
    Item,
    Quote,
    Table,
    Row,
    Cell,
}

#[derive(Default)]
pub struct Nesting {
    open: Vec<Frame>,
    tables: u32,
}

#[derive(Clone, Copy)]
struct Frame {
    container: Container,
    block: Block,
    /// The cell that the text lies in.
    cell: Option<Cell>,
    /// In a table or a row, the place of its next row or cell.
    next: Option<Cell>,
}

impl Nesting {
    /// Returns the block and the cell of the text that comes next.
    pub fn current(&self) -> (Block, Option<Cell>) {
        self.open.last().map_or((Block::Paragraph, None), |frame| (frame.block, frame.cell))
    }

    /// Opens an element. A cell is `columns` wide.
    pub fn open(&mut self, container: Container, columns: u32) {
        // HTML may leave out the end tags of these.
        match container {
            Container::Row => [Container::Cell, Container::Row].into_iter().for_each(|open| self.close_innermost(open)),
            Container::Cell | Container::Item | Container::Heading => self.close_innermost(container),
            _ => {}
        }
        let (outer, mut cell) = self.current();
        let mut next = None;
        match (container, self.open.last_mut().and_then(|parent| parent.next.as_mut())) {
            (Container::Table, _) => {
                next = Some(Cell { table: self.tables, row: 0, column: 0 });
                self.tables += 1;
            }
            (Container::Row, Some(place)) => {
                next = Some(*place);
                place.row += 1;
            }
            (Container::Cell, Some(place)) => {
                cell = Some(*place);
                place.column = place.column.saturating_add(columns);
            }
            _ => {}
        }
        let block = match container {
            _ if cell.is_some() => Block::Table,
            Container::Heading => Block::Heading,
            Container::List => outer,
            Container::Item => Block::ListItem,
            Container::Quote => Block::Quote,
            Container::Table | Container::Row | Container::Cell => Block::Table,
        };
        self.open.push(Frame { container, block, cell, next });
    }

    /// Closes an element, and whatever was left open in it.
    pub fn close(&mut self, container: Container) {
        if let Some(inside) = self.open.iter().rev().take(REACH).position(|frame| frame.container == container) {
            self.close_to(self.depth() - inside - 1);
        }
    }

    fn close_innermost(&mut self, container: Container) {
        self.open.pop_if(|frame| frame.container == container);
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn close_to(&mut self, depth: usize) {
        self.open.truncate(depth);
    }

    /// Makes the innermost list item a checkbox.
    pub fn add_checkbox(&mut self) {
        if let Some(frame) = self.open.last_mut().filter(|frame| frame.block == Block::ListItem) {
            frame.block = Block::Checkbox;
        }
    }
}
