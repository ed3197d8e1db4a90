"""Matches a simulated market's planted effects with the factors that recover them."""

from dataclasses import dataclass

from alphalode_proto import v1 as pb
from alphalode_proto.v1.report_api_pb2 import Dossier

# Rank correlations with the true signal. From 0.7, admission treats two factors as duplicates.
MIN_RECOVERY_CORRELATION, MIN_PARTIAL_RECOVERY_CORRELATION = 0.7, 0.5


@dataclass(frozen=True)
class EffectMatch:
    effect: pb.Planted
    closest_factor: pb.Factor | None
    correlation: float | None

    @property
    def recovery_status(self) -> str:
        correlation = self.correlation or 0.0
        return (
            "yes"
            if correlation >= MIN_RECOVERY_CORRELATION
            else "partly"
            if correlation >= MIN_PARTIAL_RECOVERY_CORRELATION
            else "no"
        )


def match_planted_effects(report_data: Dossier) -> list[EffectMatch]:
    """For each planted effect, return the factor most correlated with its true signal. Both are sign-adjusted."""

    def match_effect(index: int, effect: pb.Planted) -> EffectMatch:
        best = max(
            report_data.profile.factors, key=lambda factor_profile: factor_profile.planted[index].value, default=None
        )
        return EffectMatch(effect, best.factor, best.planted[index].value) if best else EffectMatch(effect, None, None)

    return [match_effect(*indexed_effect) for indexed_effect in enumerate(report_data.planted)]
