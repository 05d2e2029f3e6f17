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
    # Those correlated with nothing else about the areas have this much of a full share between
    # them, and a full share takes a squared correlation of this much above chance.
    unrelated_weight: float = 0.3
    fully_related: float = 0.4
    # Beside past results most predictors do nothing, so their sds have a heavier tail.
    change_degrees: float = 2.0
    # Questions share up to this many factors: those whose eigenvalues pass this many times the
    # correlations' sampling error. No question is taken to be more than this much factor.
    most_factors: int = 3
    factor_threshold: float = 3.0
    most_explained: float = 0.8
    # A factor's area terms have this multiple of a number's scales. A question's own are
    # multiplied by the share of its variance that the factors leave; its predictors, to this power.
    factor_breadth: float = 0.45
    unshared_power: float = 2.0
    # How far another question follows the last result, per sd of that.
    past_results_scale: float = 0.15
    # Without past results, a survey errs in each area by this much of the areas' spread in logits,
    # between the two limits below.
    area_error_per_spread: float = 0.25
    # Pollsters differ, and opinion drifts in a campaign, by a few points.
    poll_scale: float = 0.2
    # Groups and areas mostly move with the nation, and stray from it by this much.
    trend_scale: float = 0.1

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

    # A catch-all holds different candidates each time: this power of its share carries over.
    catch_all_carry_over: float = 0.5
    # Areas change alike if their last contest was alike, as under tactical voting: a Gaussian
    # process on the roots of the past shares, where being first or second counts this much more.
    contest_patterns: int = 20
    contest_length: float = 0.25
    contest_rank_weight: float = 0.1
    contest_scale: float = 0.2
    # An option does better or worse where it defends, or challenges. Seats turn on these.
    place_sd: float = 0.25
    # Between elections an area's turnout changes by this fraction, against the nation's.
    turnout_error: float = 0.06

    # This much of an option's vote is drawn evenly from everywhere, besides all that it has gained.
    # Its gains follow these powers of its past share, and of what the others lose.
    even_share: float = 0.03
    gain_power: float = 0.2
    gain_from_losses: float = 0.5
    # The true slope of present on past log shares strays this far from swing's, and further for
    # each log unit by which the option has grown or shrunk. Its tail is that of a t.
    swing_slope_sd: float = 0.05
    swing_slope_sd_per_change: float = 0.25
    slope_degrees: float = 4.0
    # Respondents are more alike than their areas, so a survey may take this from every slope.
    flatness_sd: float = 0.3
    # Its error in one option's slope, and in one area, is this, and more if it is flat.
    survey_slope_error: float = 0.03
    slope_error_per_flatness: float = 0.7
    # A slope is plainly real once its square is over this many times the variance of that error.
    plain_slope: float = 4.0
    local_bias: float = 0.03
    local_bias_per_flatness: float = 0.2
    # However small the survey's departures from swing, at least this much of them is believed.
    least_believed: float = 0.2

    # The usual change between elections in the log-odds of two even parties, and of voting.
    national_change: float = 0.25
    turnout_change: float = 0.3
    # The national bias to expect of a survey, for each unit of its flatness, and of its gaps from
    # the past result in recalled vote and in turnout.
    bias_per_flatness: float = 1.0
    bias_per_recall: float = 0.5
    bias_per_turnout: float = 0.15
    # Willingness to answer depends as much on the present vote as on the past one, so matching
    # recalled vote leaves this part of its gap in the present logits.
    recall_carry_over: float = 0.5

    # The survey error that all areas share, and each area's own. Near 50%, 0.1 is 2.5 points;
    # polls' shared bias has been put at about 2. Past results leave less to get wrong in one area,
    # unless the survey is flat or the option has grown or shrunk. Like areas share part of it.
    shared_error: float = 0.1
    area_error: float = 0.1
    area_error_if_anchored: float = 0.065
    area_error_per_flatness: float = 0.15
    area_error_per_change: float = 3.0
    alike_error: float = 0.8
    # Small options are measured worse, for their size: errors grow as this power of 1 / share.
    smallness: float = 0.25


ASSUMED = Assumptions()
