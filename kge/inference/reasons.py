"""Writing rules and their supporting facts with names."""

from collections.abc import Iterable
from dataclasses import dataclass

from kge.inference.results import Evidence, Rule
from kge.reranking import explanations
from kge.triples.vocabulary import Vocabulary


@dataclass(frozen=True)
class RuleFormatter:
    entities: Vocabulary
    relations: Vocabulary

    def format_atom(self, subject: int | str, relation: int, object: int | str) -> str:
        """Return "relation(subject, object)", with labels. A string is a variable, and an integer an id."""
        terms = (
            term if isinstance(term, str) else self.entities.get_display_name(term)
            for term in (subject, object)
        )
        return f"{self.relations.get_display_name(relation)}({', '.join(terms)})"

    def decode_rule(self, rule: explanations.Rule) -> Rule:
        text = f"{self.format_atom(*rule.head)} if {self._format_conjunction(rule.body)}"
        return Rule(text, rule.confidence, rule.support)

    def decode_evidence(self, evidence: explanations.Evidence) -> Evidence:
        entities, relations = self.entities.names, self.relations.names
        path = [
            (entities[head], relations[relation], entities[tail]) for head, relation, tail in evidence.path
        ]
        text = self._format_conjunction(evidence.path)
        return Evidence(**vars(self.decode_rule(evidence.rule)), path=path, text=text)

    def _format_conjunction(self, atoms: Iterable[tuple[int | str, int, int | str]]) -> str:
        return " and ".join(self.format_atom(*atom) for atom in atoms)
