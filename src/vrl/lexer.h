// lexer.h: VRL's tokens. The parser asks for one at a time, by offset, because what follows a dot in a path is not
// read as it would be elsewhere.
#pragma once

#include "vrl/diagnostic.h"

typedef enum {
    TOKEN_END,
    TOKEN_BAD, // a malformed literal; see `fault`
    TOKEN_NEWLINE,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_QUOTED, // r'', s'' or t''
    TOKEN_MARK,   // an operator, punctuation, or a stray character
} TokenKind;

typedef struct {
    TokenKind kind;
    Span span;
    Str text;
    Value number;
    const Diagnostic *fault; // without a span
} Token;

// The first token at or after `offset`. The text has a NUL after it, and none inside.
Token lex(Str text, uint32_t offset);

bool is_word_character(char c);
bool is_reserved(Str word); // kept for the language's future, though fine as a field or an argument's name
bool is_keyword(Str word);

// Moves one character or escape from the inside of a TOKEN_STRING to `out`.
void unescape_next(Str *rest, Buf *out);
