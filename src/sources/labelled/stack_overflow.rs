//! Recognizes the StackOverflow NER corpus's header lines and omitted blocks, and merges its labels to 20 types.

use super::conll::Row;

const QUESTION_HEADERS: [&str; 2] = ["Question_ID", "Answer_to_Question_ID"];
const REPOSITORY_HEADER: &str = "Repository_Name";
const LINK_HEADERS: [&str; 3] = ["Question_URL", "Issue_Event_Link", "Repository_Link"];
pub const MARKUP_COLUMN: usize = 3;

fn first_word<'a>(block: &[Row<'a>]) -> &'a str {
    block[0].cells[0]
}

/// Whether the block proves the layout. A sentence that only starts with a header's word does not.
pub fn is_header(block: &[Row]) -> bool {
    (opens_post(block) || LINK_HEADERS.contains(&first_word(block)))
        && block.get(1).is_some_and(|row| row.cells[0] == ":")
}

pub fn opens_post(block: &[Row]) -> bool {
    QUESTION_HEADERS.contains(&first_word(block)) || first_word(block) == REPOSITORY_HEADER
}

pub fn opens_answer(block: &[Row]) -> bool {
    first_word(block) == QUESTION_HEADERS[1]
}

pub fn question_id(block: &[Row]) -> Option<u64> {
    block.get(2).filter(|_| QUESTION_HEADERS.contains(&first_word(block)))?.cells[0].parse().ok()
}

/// Whether the block is a sentence, and not a link line or the placeholder of a code or output block.
pub fn is_prose(block: &[Row]) -> bool {
    let text = block.iter().map(|row| row.cells[0]).collect::<Vec<_>>().join(" ");
    let is_placeholder =
        text.contains("omitted for annotation") && (text.contains("CODE_BLOCK :") || text.contains("OP_BLOCK :"));
    !is_placeholder && !LINK_HEADERS.contains(&first_word(block))
}

/// Whether the token is inline code. The markup column's other values and its B-/I- prefixes stay unread, so a model
/// gets what raw HTML would give it.
pub fn in_code(row: &Row) -> bool {
    row.cells.get(MARKUP_COLUMN).is_some_and(|markup| markup.ends_with("Code_Block"))
}

/// Turns a tag of the corpus's raw types into one of the paper's 20, or into `O`.
pub fn merge_type(tag: &mut String) {
    let merged = match tag.get(2..).unwrap_or_default().to_ascii_lowercase().as_str() {
        "library_function" | "function_name" => "Function",
        "library_class" | "class_name" => "Class",
        "library_variable" | "variable_name" => "Variable",
        "organization" => "Website",
        "output_block" | "error_name" | "keyboard_ip" | "licence" | "data_set_name" => {
            return tag.replace_range(.., "O");
        }
        _ => return,
    };
    tag.replace_range(2.., merged);
}
