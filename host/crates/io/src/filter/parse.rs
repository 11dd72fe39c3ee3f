//! Reads the text of `--where` with sqlparser, and keeps the part of SQL that a filter has.

use mrhost_batch::calendar::MICROS_PER_DAY;
use mrhost_batch::parse as scalar;
use mrhost_core::flag::Parsed;
use mrhost_core::{escape, threads};
use sqlparser::ast::{
    BinaryOperator, DataType, Expr, InTarget, TimezoneInfo, UnaryOperator, Value,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{ColumnPath, Comparison, Condition, Literal, Logic, Pattern, Test, bind};

const MAX_BYTES: usize = 64 << 10;
/// The library nests a chain of operators, and frees it by recursion.
const MAX_OPERATORS: usize = 2000;
const MAX_DEPTH: usize = 40;

/// Any other word is the name of a column, as `user`, `order` and `interval` often are.
const KEYWORDS: [Keyword; 16] = [
    Keyword::AND,
    Keyword::AS,
    Keyword::BETWEEN,
    Keyword::CAST,
    Keyword::DISTINCT,
    Keyword::ESCAPE,
    Keyword::FALSE,
    Keyword::FROM,
    Keyword::ILIKE,
    Keyword::IN,
    Keyword::IS,
    Keyword::LIKE,
    Keyword::NOT,
    Keyword::NULL,
    Keyword::OR,
    Keyword::TRUE,
];

const CONDITIONS: &str = "a condition has =, <>, <, <=, >, >=, between, in, like, ilike or is null";
const OPERANDS: &str = "only columns and constants can be compared: test what needs a function or \
                        arithmetic in the mapper";

pub(super) fn parse(text: &str) -> Parsed<Logic<Condition>> {
    if text.len() > MAX_BYTES {
        return Err(format!("a filter may have {} KiB", MAX_BYTES >> 10));
    }
    // The library's frames are large, and the caller's stack may be small.
    let parsed = threads::beside(|| lower(&expression(text)?, Wanted::TRUE, 0), || ());
    parsed.map_err(|error| error.message().to_owned())?.0
}

fn too_deep() -> String {
    format!("a filter may nest {MAX_DEPTH} deep")
}

fn expression(text: &str) -> Parsed<Expr> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| error.to_string())?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.is_empty() {
        return Err("expected a condition, such as \"day >= '2026-03-01'\"".into());
    }
    mark_names(&mut tokens);
    if tokens
        .iter()
        .filter(|token| is_operator(&token.token))
        .count()
        > MAX_OPERATORS
    {
        return Err(format!(
            "a filter may have {MAX_OPERATORS} operators: in (…) takes a long list of values"
        ));
    }
    let mut parser = (Parser::new(&GenericDialect).with_recursion_limit(MAX_DEPTH + 2))
        .with_tokens_with_locations(tokens);
    let parsed = parser.parse_expr().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => why,
    })?;
    match parser.peek_token().token {
        Token::EOF => Ok(parsed),
        extra => Err(format!(
            "expected and, or, or the end, but found {}; text goes in single quotes, and a name \
             with spaces in double quotes",
            escape::excerpt(extra.to_string().as_bytes(), 100)
        )),
    }
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    match &token.token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Takes the meaning from each of SQL's words that is neither one of ours nor part of a type.
fn mark_names(tokens: &mut [TokenWithSpan]) {
    use Keyword::{AS, PRECISION, TIME, WITH, WITHOUT, ZONE};
    for index in 0..tokens.len() {
        let (before, after) = (tokens[..index].last(), tokens.get(index + 1));
        let own = keyword(&tokens[index]);
        let is_type = before.is_some_and(|before| {
            before.token == Token::DoubleColon || [AS, WITH, WITHOUT].contains(&keyword(before))
        }) || after.is_some_and(|after| {
            matches!(after.token, Token::SingleQuotedString(_))
                || [WITH, WITHOUT, TIME].contains(&keyword(after))
        }) || before.is_some_and(|before| {
            [(TIME, ZONE), (Keyword::DOUBLE, PRECISION)].contains(&(keyword(before), own))
        });
        if let Token::Word(word) = &mut tokens[index].token
            && !(is_type || KEYWORDS.contains(&own))
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword != Keyword::NoKeyword,
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma | Token::RParen => false,
        _ => true,
    }
}

/// The results of an expression for which a row is to be kept: one of true and false, and
/// perhaps null.
#[derive(Clone, Copy)]
struct Wanted {
    truth: bool,
    or_null: bool,
}

impl Wanted {
    const TRUE: Self = Self {
        truth: true,
        or_null: false,
    };

    fn negated_if(self, is_negated: bool) -> Self {
        let truth = self.truth != is_negated;
        Self { truth, ..self }
    }

    /// Returns what `x` must be for `x is truth` to be as wanted. That test never gives null.
    fn of_is(self, truth: bool) -> Self {
        Self {
            truth: truth == self.truth,
            or_null: !self.truth,
        }
    }
}

fn lower(expr: &Expr, wanted: Wanted, depth: usize) -> Parsed<Logic<Condition>> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let inner = |expr, wanted| lower(expr, wanted, depth + 1);
    match expr {
        Expr::Nested(expr) => inner(expr, wanted),
        Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr,
        } => inner(expr, wanted.negated_if(true)),
        Expr::BinaryOp {
            op: chained @ (BinaryOperator::And | BinaryOperator::Or),
            ..
        } => {
            let (mut parts, mut rest) = (Vec::new(), expr);
            while let Expr::BinaryOp { left, op, right } = rest
                && op == chained
            {
                parts.push(inner(right, wanted)?);
                rest = left;
            }
            parts.push(inner(rest, wanted)?);
            let needs_all = (*chained == BinaryOperator::And) == wanted.truth;
            Ok(Logic::join(needs_all, parts.into_iter().rev()))
        }
        Expr::IsTrue(expr) => inner(expr, wanted.of_is(true)),
        Expr::IsFalse(expr) => inner(expr, wanted.of_is(false)),
        Expr::IsNotTrue(expr) => inner(expr, wanted.negated_if(true).of_is(true)),
        Expr::IsNotFalse(expr) => inner(expr, wanted.negated_if(true).of_is(false)),
        _ => condition(expr, wanted),
    }
}

fn condition(expr: &Expr, wanted: Wanted) -> Parsed<Logic<Condition>> {
    let compared = |left, op, right, wanted| compare(operand(left)?, op, operand(right)?, wanted);
    match expr {
        Expr::IsNull(expr) => Ok(is_null(&operand(expr)?, wanted.truth)),
        Expr::IsNotNull(expr) => Ok(is_null(&operand(expr)?, !wanted.truth)),
        Expr::IsNotDistinctFrom(left, right) => same(left, right, wanted),
        Expr::IsDistinctFrom(left, right) => same(left, right, wanted.negated_if(true)),
        Expr::BinaryOp { left, op, right } => compared(left, op, right, wanted),
        Expr::Between {
            expr,
            negated,
            low,
            high,
        } => {
            let wanted = wanted.negated_if(*negated);
            let ends = [
                compared(expr, &BinaryOperator::GtEq, low, wanted)?,
                compared(expr, &BinaryOperator::LtEq, high, wanted)?,
            ];
            Ok(Logic::join(wanted.truth, ends))
        }
        Expr::In {
            expr,
            target: InTarget::List(items),
            negated,
            ..
        } => among(operand(expr)?, items, wanted.negated_if(*negated)),
        Expr::Like {
            negated,
            any: false,
            expr: tested,
            pattern,
            escape_char,
        }
        | Expr::ILike {
            negated,
            any: false,
            expr: tested,
            pattern,
            escape_char,
        } => {
            let escape = escape_char.as_deref().map(escape_character).transpose()?;
            match (operand(tested)?, operand(pattern)?) {
                (Operand::Null, _) | (_, Operand::Null) => Ok(Logic::constant(wanted.or_null)),
                (Operand::Column(column), Operand::Literal(Literal::Text(text))) => {
                    let pattern = Pattern::new(&text, escape, matches!(expr, Expr::ILike { .. }))?;
                    Ok(test(
                        column,
                        Test::Like(pattern),
                        wanted.negated_if(*negated),
                    ))
                }
                _ => Err("like takes a column and a pattern in single quotes, such as 'a%'".into()),
            }
        }
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) => {
            let truth = Operand::Literal(Literal::Bool(true));
            compare(operand(expr)?, &BinaryOperator::Eq, truth, wanted)
        }
        Expr::Function(_) => Err(OPERANDS.into()),
        _ => Err(CONDITIONS.into()),
    }
}

fn escape_character(expr: &Expr) -> Parsed<char> {
    match operand(expr)? {
        Operand::Literal(Literal::Text(text)) => text.parse().ok(),
        _ => None,
    }
    .ok_or_else(|| "escape takes one character in single quotes".into())
}

fn test(column: ColumnPath, test: Test, wanted: Wanted) -> Logic<Condition> {
    let condition = Condition {
        column,
        test,
        is_negated: !wanted.truth,
    };
    let paths = condition.paths().filter(|_| wanted.or_null);
    let nulls = Vec::from_iter(paths.map(|path| is_null(&Operand::Column(path.clone()), true)));
    Logic::join(false, nulls.into_iter().chain([Logic::Test(condition)]))
}

fn is_null(operand: &Operand, truth: bool) -> Logic<Condition> {
    match operand {
        Operand::Column(column) => Logic::Test(Condition {
            column: column.clone(),
            test: Test::Null,
            is_negated: !truth,
        }),
        Operand::Literal(_) => Logic::constant(!truth),
        Operand::Null => Logic::constant(truth),
    }
}

/// `is not distinct from` takes two nulls as equal, and never gives null.
fn same(left: &Expr, right: &Expr, wanted: Wanted) -> Parsed<Logic<Condition>> {
    let (left, right) = (operand(left)?, operand(right)?);
    let nulls = [&left, &right].map(|side| is_null(side, wanted.truth));
    let equal = compare(left, &BinaryOperator::Eq, right, wanted.of_is(true))?;
    let both_null = Logic::join(wanted.truth, nulls);
    Ok(Logic::join(!wanted.truth, [equal, both_null]))
}

fn among(tested: Operand, items: &[Expr], wanted: Wanted) -> Parsed<Logic<Condition>> {
    let (mut literals, mut parts) = (Vec::new(), Vec::new());
    for item in items {
        match (&tested, operand(item)?) {
            (Operand::Column(_), Operand::Literal(literal)) => literals.push(literal),
            (_, item) => parts.push(compare(tested.clone(), &BinaryOperator::Eq, item, wanted)?),
        }
        if parts.len() > MAX_OPERATORS {
            return Err(format!("a list may name {MAX_OPERATORS} columns"));
        }
    }
    if let (Operand::Column(column), false) = (tested, literals.is_empty()) {
        let listed = Test::Literals(Comparison::Equal, literals);
        parts.push(test(column, listed, wanted));
    }
    Ok(Logic::join(!wanted.truth, parts))
}

fn compare(
    left: Operand,
    op: &BinaryOperator,
    right: Operand,
    wanted: Wanted,
) -> Parsed<Logic<Condition>> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let is_swapped = matches!(left, Operand::Literal(_));
    let (comparison, is_negated) = match (op, is_swapped) {
        (Eq, _) => (Comparison::Equal, false),
        (NotEq, _) => (Comparison::Equal, true),
        (Lt, false) | (Gt, true) => (Comparison::Less, false),
        (GtEq, false) | (LtEq, true) => (Comparison::Less, true),
        (LtEq, false) | (GtEq, true) => (Comparison::AtMost, false),
        (Gt, false) | (Lt, true) => (Comparison::AtMost, true),
        _ => return Err(CONDITIONS.into()),
    };
    let wanted = wanted.negated_if(is_negated);
    Ok(match (left, right) {
        (Operand::Null, _) | (_, Operand::Null) => Logic::constant(wanted.or_null),
        (Operand::Column(column), Operand::Column(other)) => {
            test(column, Test::Column(comparison, other), wanted)
        }
        (Operand::Column(column), Operand::Literal(literal))
        | (Operand::Literal(literal), Operand::Column(column)) => {
            test(column, Test::Literals(comparison, vec![literal]), wanted)
        }
        // Programs that build a filter write `1 = 1`. Any other is a name in the wrong quotes.
        (Operand::Literal(Literal::Number(left)), Operand::Literal(Literal::Number(right))) => {
            let [left, right] = [left, right].map(|text| scalar::float(text.as_bytes()));
            let order = (right.zip(left)).map(|(right, left)| right.total_cmp(&left));
            Logic::constant(order.is_some_and(|order| comparison.accepts(order)) == wanted.truth)
        }
        (Operand::Literal(Literal::Bool(left)), Operand::Literal(Literal::Bool(right))) => {
            Logic::constant(comparison.accepts(right.cmp(&left)) == wanted.truth)
        }
        (Operand::Literal(_), Operand::Literal(_)) => {
            return Err("a condition names no column: a name is bare or in double quotes".into());
        }
    })
}

#[derive(Clone)]
enum Operand {
    Column(ColumnPath),
    Literal(Literal),
    Null,
}

fn operand(mut expr: &Expr) -> Parsed<Operand> {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    let literal = match expr {
        // The library makes a function of some of these, but not once they have lost their meaning.
        Expr::Identifier(name) if name.quote_style.is_none() && is_clock(&name.value) => {
            return Err("a filter has no clock: write the date, as in '2026-03-01'".into());
        }
        Expr::Identifier(name) => return Ok(Operand::Column(vec![name.value.clone()])),
        Expr::CompoundIdentifier(names) => {
            let path = names.iter().map(|name| name.value.clone());
            return Ok(Operand::Column(path.collect()));
        }
        Expr::Value(value) if value.value == Value::Null => return Ok(Operand::Null),
        Expr::Value(value) => literal(&value.value)?,
        Expr::TypedString(typed) => cast(literal(&typed.value.value)?, &typed.data_type)?,
        Expr::Cast {
            expr, data_type, ..
        } => match &**expr {
            Expr::Value(value) => cast(literal(&value.value)?, data_type)?,
            _ => {
                return Err(
                    "only a constant can be cast: --input-schema gives a column its type".into(),
                );
            }
        },
        Expr::UnaryOp {
            op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus),
            expr,
        } => match operand(expr)? {
            Operand::Literal(Literal::Number(digits)) if !digits.starts_with(['-', '+']) => {
                Literal::Number(format!("{sign}{digits}"))
            }
            _ => return Err(OPERANDS.into()),
        },
        Expr::BinaryOp {
            left,
            op: BinaryOperator::Minus,
            ..
        } if matches!(&**left, Expr::BinaryOp { left, .. } if matches!(**left, Expr::Value(_))) => {
            return Err("a date goes in single quotes, as in \"day >= '2026-03-01'\"".into());
        }
        _ => return Err(OPERANDS.into()),
    };
    Ok(Operand::Literal(literal))
}

fn is_clock(name: &str) -> bool {
    let names = ["current_date", "current_timestamp"];
    names.iter().any(|clock| clock.eq_ignore_ascii_case(name))
}

fn literal(value: &Value) -> Parsed<Literal> {
    match value {
        Value::Number(digits, _) if scalar::float(digits.as_bytes()).is_some() => {
            Ok(Literal::Number(digits.clone()))
        }
        Value::SingleQuotedString(text) => Ok(Literal::Text(text.clone())),
        Value::Boolean(truth) => Ok(Literal::Bool(*truth)),
        _ => Err("a constant is a number, true, false, null or text in single quotes".into()),
    }
}

/// Reads a constant that names its type. Types that would round it are not taken.
fn cast(literal: Literal, kind: &DataType) -> Parsed<Literal> {
    use TimezoneInfo::{Tz, WithTimeZone};
    let (Literal::Text(text) | Literal::Number(text)) = literal else {
        return Err("true and false need no cast".into());
    };
    let bytes = text.as_bytes();
    let cast = match kind {
        DataType::Date => {
            scalar::date(bytes).map(|day| Literal::Time(i64::from(day) * MICROS_PER_DAY))
        }
        DataType::Timestamp(None, Tz | WithTimeZone) => {
            scalar::timestamptz(bytes).map(Literal::Time)
        }
        DataType::Timestamp(None, _) | DataType::Datetime(None) => {
            bind::timestamp(bytes).map(Literal::Time)
        }
        DataType::Double(_) | DataType::DoublePrecision | DataType::Float8 | DataType::Float(_) => {
            scalar::float(bytes).map(|_| Literal::Number(text.clone()))
        }
        _ => return Err("leave the cast out: a constant takes the type of its column".into()),
    };
    cast.ok_or_else(|| {
        let (shown, kind) = (escape::excerpt(bytes, 100), kind.to_string().to_lowercase());
        format!("'{shown}' is not a {kind}")
    })
}
