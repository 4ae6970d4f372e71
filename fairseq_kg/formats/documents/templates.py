"""The tags of template languages, such as Jinja, Liquid, Vue, Angular, Handlebars, ERB and PHP.

A tag may contain quotes and angle brackets, so it is masked before the markup around it is parsed.
"""

import re

# Lone surrogates, which neither decoded text nor a character reference can contain.
EXPRESSION_MASK, STATEMENT_MASK = "\ud800", "\ud801"
MASKED_TAG = re.compile(f"({EXPRESSION_MASK}+|{STATEMENT_MASK}+)")

# A pair of tags whose content is not prose. No pattern scans past another opening delimiter, for linear time.
CODE_BLOCK_PATTERN = r"""
    \{%-?\s*(?P<block>comment|highlight|javascript|schema|style|stylesheet)\b
    (?:(?!\{%-?\s*(?:end)?(?P=block)\b)[\s\S])*+ \{%-?\s*end(?P=block)\s*-?%\}
  | \{\{<\s*highlight\b (?:(?!\{\{<\s*/?\s*highlight\b)[\s\S])*+ \{\{<\s*/\s*highlight\s*>\}\}
"""
_TAG = re.compile(
    CODE_BLOCK_PATTERN
    + r"""
  | \{\{ (?!\{|[^{}]*+\}(?!\})) (?:(?!\{\{|\}\}|</).)*+ \}\}  # not the brace that starts an ICU branch
  | @(?:else\ if|if|for|switch|case|defer)\s*\( (?:[^()]|\([^()]*+\))*+ \)\s*\{ | @(?:else|empty|default)\s*\{
  | \{% (?:(?!\{%|%\}|</).)*+ %\} | \{\# (?:(?!\{\#|\#\}|</).)*+ \#\}
  | <% (?:(?!<%|%>|</).)*+ %> | <\?(?:php|=) (?:(?!<\?|\?>).)*+ \?>
    """,
    re.VERBOSE | re.DOTALL,
)
_EXPRESSION_START = re.compile(
    r"\{\{(?![-~]?\s*(?:[#/^>!]|(?:else|end|if|range|with)\s*[\s}]))|<[%?]=|<\?php\s+echo\b"
)


def mask_template_tags(text: str) -> str:
    """Overwrite each tag with `EXPRESSION_MASK` if it prints a value, and else with `STATEMENT_MASK`."""
    return _TAG.sub(
        lambda tag: (EXPRESSION_MASK if _EXPRESSION_START.match(tag[0]) else STATEMENT_MASK) * len(tag[0]),
        text,
    )
