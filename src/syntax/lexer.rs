//! Splits text into tokens, one at a time, so that a large source is never held twice.

use unicode_ident::{is_xid_continue, is_xid_start};

use crate::diagnostic::Span;
use crate::support::decimal;

static RESERVED: [&str; 10] = ["if", "else", "and", "or", "not", "true", "false", "True", "False", "None"];

/// Where one symbol is a prefix of another, the longer comes first.
static SYMBOLS: [&str; 35] = [
    ",", "(", ")", "[", "]", "+=", "+", "-", "**", "*", "//", "/", "==", "=", "<=", "<<", "<", ">=", ">>", ">", "!=",
    ":=", ":", ";", "...", ".", "%", "@", "&", "|", "^", "~", "{", "}", "\n",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Name,
    /// Punctuation, a reserved word, or `"\n"` for the end of a line.
    Symbol(&'static str),
    /// A value that is too large is `u64::MAX`.
    Integer(u64),
    Float(f64),
    Text,
    /// Text that is not a token, with the reason.
    Invalid(&'static str),
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    source: &'a str,
    offset: usize,
    /// Inside `( )` or `[ ]`, a line end is only space.
    open_brackets: usize,
}

pub fn starts_name(character: char) -> bool {
    character == '_' || is_xid_start(character)
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str, offset: usize) -> Self {
        Lexer { source, offset, open_brackets: 0 }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.offset..]
    }

    fn skip_while(&mut self, test: fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !test(character)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    /// Takes the `.t.2` of a stage's name, right after its first word, and gives the offset of its end.
    pub fn skip_dotted_words(&mut self) -> usize {
        while self.rest().strip_prefix('.').is_some_and(|rest| rest.starts_with(is_xid_continue)) {
            self.offset += 1;
            self.skip_while(is_xid_continue);
        }
        self.offset
    }

    pub fn next_token(&mut self) -> Token {
        loop {
            self.skip_while(|character| {
                character == '\u{feff}' || character.is_whitespace() && !matches!(character, '\n' | '\r')
            });
            match self.rest().as_bytes().first() {
                Some(b'#') => drop(self.skip_while(|character| !matches!(character, '\n' | '\r'))),
                Some(b'\n' | b'\r') if self.open_brackets > 0 => self.offset += 1,
                _ => break,
            }
        }
        let start = self.offset as u32;
        let kind = self.kind();
        Token { kind, span: Span { start, end: self.offset as u32 } }
    }

    fn kind(&mut self) -> TokenKind {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return TokenKind::End };
        if rest.strip_prefix('.').unwrap_or(rest).starts_with(|character: char| character.is_ascii_digit()) {
            return self.number();
        }
        if starts_name(first) {
            let word = self.skip_while(is_xid_continue);
            return RESERVED
                .iter()
                .copied()
                .find(|reserved| *reserved == word)
                .map_or(TokenKind::Name, TokenKind::Symbol);
        }
        if let Some(symbol) =
            SYMBOLS.iter().find(|symbol| symbol.as_bytes()[0] == first as u8 && rest.starts_with(*symbol))
        {
            self.offset += symbol.len();
            match first {
                '(' | '[' => self.open_brackets += 1,
                ')' | ']' => self.open_brackets = self.open_brackets.saturating_sub(1),
                _ => {}
            }
            return TokenKind::Symbol(symbol);
        }
        self.offset += first.len_utf8();
        match first {
            '\r' => TokenKind::Symbol("\n"),
            '"' | '\'' => self.text(first),
            _ => TokenKind::Invalid("is not part of the language"),
        }
    }

    fn text(&mut self, quote: char) -> TokenKind {
        let rest = self.rest();
        match rest.find([quote, '\n', '\r']) {
            Some(length) if rest[length..].starts_with(quote) => {
                self.offset += length + 1;
                TokenKind::Text
            }
            _ => TokenKind::Invalid("opens a string that is not closed on its line"),
        }
    }

    fn number(&mut self) -> TokenKind {
        let radix = match self.rest().as_bytes() {
            [b'0', b'x' | b'X', ..] => 16,
            [b'0', b'o' | b'O', ..] => 8,
            [b'0', b'b' | b'B', ..] => 2,
            _ => 10,
        };
        self.offset += if radix == 10 { 0 } else { 2 };
        let start = self.offset;
        self.skip_digits(radix);
        let integer_end = self.offset;
        if radix == 10 {
            self.skip_fraction_and_exponent();
        }
        let (digits, is_float) = (&self.source[start..self.offset], self.offset > integer_end);

        // As in Python, a reserved word may follow with no space between.
        let end = self.offset;
        let word = self.skip_while(is_xid_continue);
        if digits.is_empty() || !word.is_empty() && !RESERVED.contains(&word) {
            return TokenKind::Invalid("is not a number");
        }
        self.offset = end;
        if is_float {
            return TokenKind::Float(decimal::read(digits));
        }
        let values = digits.chars().filter_map(|digit| digit.to_digit(radix));
        let value = values.fold(0u64, |sum, digit| sum.saturating_mul(radix.into()).saturating_add(digit.into()));
        if radix == 10 && value > 0 && digits.starts_with('0') {
            return TokenKind::Invalid("starts with a zero, which an integer may not");
        }
        TokenKind::Integer(value)
    }

    fn skip_fraction_and_exponent(&mut self) {
        if self.rest().starts_with('.') {
            self.offset += 1;
            self.skip_digits(10);
        }
        if let Some(exponent) = self.rest().strip_prefix(['e', 'E']) {
            let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            if digits.starts_with(|character: char| character.is_ascii_digit()) {
                self.offset = self.source.len() - digits.len();
                self.skip_digits(10);
            }
        }
    }

    /// Digits, each of which may follow one underscore.
    fn skip_digits(&mut self, radix: u32) {
        loop {
            match *self.rest().as_bytes() {
                [digit, ..] if char::from(digit).is_digit(radix) => self.offset += 1,
                [b'_', digit, ..] if char::from(digit).is_digit(radix) => self.offset += 2,
                _ => return,
            }
        }
    }
}
