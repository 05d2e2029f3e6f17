"""Every number that moves an MRP estimate, besides the formula's own priors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    """Scales are in log-odds between two options. Each estimate records them."""

    # Areas differ little once their people are allowed for, though now and then by a lot: the sd
    # of each term for areas or regions is half-t, with this scale and these degrees of freedom.
    area_scale: float = 0.12
    shrunk_degrees: float = 4.0
    # The area predictors, however many, share this scale between them.
    predictors_scale: float = 0.3
    # One that is correlated with nothing else about the areas gets this much of a full share,
    # which takes a squared correlation of this much above chance.
    unrelated_weight: float = 0.1
    fully_related: float = 0.25
    # Beside past results most predictors do nothing, so their sds have a heavier tail.
    change_degrees: float = 2.0
    # Pollsters differ, and opinion drifts in a campaign, by a few points.
    poll_scale: float = 0.2

    # Once past results are in the model, terms for areas describe only change, which is small.
    change_scale: float = 0.25
    change_slope_scale: float = 0.03
    # Given past vote, most minds are set, and the same change takes a larger logit.
    change_scale_given_past: float = 0.6
    # Among respondents, the slope on the log of an option's past share is 1, give or take this.
    past_share_slope_sd: float = 0.2
    # With past vote known, people still lean towards what is strong where they live.
    context_slope: float = 0.2
    # Where an option had no votes it starts with this fraction of its usual share, give or take
    # this many logits, since it may be standing for the first time.
    newcomer_share: float = 0.02
    newcomer_sd: float = 2.0

    # This much of an option's vote is drawn evenly from everywhere, besides all that it has gained.
    even_share: float = 0.03
    # Respondents are more alike than their areas, so surveys err by about this in the slope of
    # present on past log shares. The true slope strays this far from swing's, and further for each
    # log unit by which the option has grown or shrunk.
    survey_slope_error: float = 0.15
    swing_slope_sd: float = 0.04
    swing_slope_sd_per_change: float = 0.25
    # However small the survey's departures from swing, at least this much of them is believed.
    least_believed: float = 0.3

    # The survey error that all areas share, and each area's own. Near 50%, 0.1 is 2.5 points;
    # polls' shared bias has been put at about 2. Past results leave less to get wrong in one area.
    shared_error: float = 0.1
    area_error: float = 0.1
    area_error_if_anchored: float = 0.06
    # Small options are measured worse, for their size: errors grow as this power of 1 / share.
    smallness: float = 0.25


ASSUMED = Assumptions()
