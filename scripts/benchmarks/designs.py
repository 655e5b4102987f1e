"""The real designs: kind, source, credit and formula.

They were split into two halves before any was timed. The solver is tuned on `TUNING` alone, so that
`HELD_OUT` shows what to expect on a new table. Time that half only in order to publish it.
"""

from functools import partial

from benchmarks.formulas import Design

Dense, Sparse = Design, partial(Design, is_sparse=True)
KUHN = "Kuhn and Johnson (2013)"
VISITS = "visits nvisits ovisits novisits emergency hospital".split()  # noqa: SIM905

# fmt: off
TUNING = {
    "InstEval": Sparse("crossed factors", "lme4/InstEval", "ETH Zurich",
        "y ~ factor:s factor:d factor:studage factor:lectage factor:service factor:dept"),
    "Chem97": Sparse("nested factors", "mlmRev/Chem97", "Yang, Fielding and Goldstein (2002)",
        "score ~ factor:lea factor:school factor:age gender gcsescore"),
    "ames": Dense("numbers and factors", "modeldata/ames", "De Cock (2011)",
        "log:Sale_Price ~ .", depth=1e-3),
    "diamonds": Dense("interactions", "ggplot2/diamonds", "Wickham (2016)",
        "log:price ~ .", depth=1 / 20, degree=2, every=3),
    "tweets": Sparse("text", "dslabs/trump_tweets", "Trump Twitter Archive",
        "log:retweet_count ~ words:text", depth=1 / 20),
    "few-tweets": Sparse("wide text", "dslabs/trump_tweets", "Trump Twitter Archive",
        "log:retweet_count ~ words:text", every=10),
    "permeability": Dense("molecular fingerprints", "modeldata/permeability_qsar", KUHN,
        "log:permeability ~ ."),
    "riboflavin": Dense("genes", "riboflavin.npz", "Buehlmann, Kalisch and Meier (2014)"),
    "gasoline": Dense("spectra", "gasoline.npz", "Kalivas (1997)"),
    "leukemia": Dense("genes", "leukemia.npz", "Golub et al. (1999)", loss="logistic"),
    "loans": Dense("numbers and factors", "modeldata/lending_club", "Lending Club",
        "Class ~ .", "logistic"),
    "grants": Sparse("counts and factors", "modeldata/grants_other", KUHN,
        "class ~ .", "logistic", depth=1 / 20),
    "NMES": Dense("interactions", "AER/NMES1988", "Deb and Trivedi (1997)",
        "visits ~ . -" + " -".join(VISITS), "poisson", depth=1 / 20, degree=2),
    "Bundesliga": Sparse("crossed factors", "vcd/Bundesliga", "Deutscher Fussball-Bund",
        "HomeGoals ~ HomeTeam AwayTeam factor:Year factor:Round", "poisson"),
    "srbct": Dense("genes", "srbct.npz", "Khan et al. (2001)", loss="multinomial"),
    "jobs": Dense("numbers and factors", "modeldata/hpc_data", KUHN,
        "class ~ .", "multinomial", depth=1 / 20),
    "nki70": Dense("genes", "nki70_design.csv", "van de Vijver et al. (2002)",
        "time event ~ .", "cox", depth=1 / 20),
    "rotterdam": Dense("numbers and factors", "survival/rotterdam", "Royston and Altman (2013)",
        "dtime death ~ . factor:year factor:nodes -pid -rtime -recur", "cox", depth=1 / 20),
    "bfi": Dense("questionnaire", "psych/bfi", "Revelle, Wilt and Rosenthal (2010)",
        "N1 N2 N3 N4 N5 ~ .", "responses"),
    "NMES-all": Dense("interactions", "AER/NMES1988", "Deb and Trivedi (1997)",
        "log:" + " log:".join(VISITS) + " ~ .", "responses", depth=1 / 20, degree=2),
}

HELD_OUT = {
    "movielens": Sparse("crossed factors", "dslabs/movielens", "Harper and Konstan (2015)",
        "rating ~ factor:movieId factor:userId"),
    "flights": Sparse("crossed factors", "openintro/nycflights", "US Department of Transportation",
        "arr_delay ~ carrier tailnum origin dest factor:month factor:day factor:hour"),
    "egsingle": Sparse("nested factors", "mlmRev/egsingle", "Raudenbush and Bryk (2002)",
        "math ~ factor:schoolid factor:childid factor:grade year retained"),
    "hotel": Dense("numbers and factors", "modeldata/hotel_rates", "Antonio et al. (2019)",
        "avg_price_per_room ~ . -arrival_date", depth=1e-3),
    "Chicago": Dense("lagged series", "modeldata/Chicago", "Chicago Transit Authority",
        "ridership ~ . -date", depth=1e-3),
    "concrete": Dense("interactions", "modeldata/concrete", "Yeh (1998)",
        "compressive_strength ~ .", degree=3),
    "tate": Sparse("text", "modeldata/tate_text", "Tate",
        "year ~ words:title words:medium", depth=1 / 20),
    "films": Sparse("text", "ggplot2movies/movies", "IMDb", "rating ~ words:title", depth=1 / 20),
    "eyedata": Dense("genes", "eyedata.npz", "Scheetz et al. (2006)"),
    "meats": Dense("spectra", "modeldata/meats", "Tecator", "fat ~ . -water -protein"),
    "speech": Dense("acoustic measures", "modeldata/pd_speech", "Sakar et al. (2019)",
        "class ~ .", "logistic", depth=1 / 20),
    "cells": Dense("image measures", "modeldata/cells", "Hill et al. (2007)",
        "class ~ . -case", "logistic"),
    "stops": Sparse("crossed factors", "carData/MplsStops", "Minneapolis Police Department",
        "problem ~ neighborhood race gender preRace MDC", "logistic", every=3),
    "doctors": Dense("interactions", "AER/DoctorVisits", "Cameron and Trivedi (1986)",
        "visits ~ .", "poisson", depth=1 / 20, degree=2),
    "baseball": Sparse("crossed factors", "plyr/baseball", "Baseball Databank",
        "hr ~ id team factor:year", "poisson", depth=1 / 20),
    "tissues": Dense("genes", "dslabs/tissue_gene_expression", "Irizarry and Gill, dslabs",
        loss="multinomial"),
    "liver": Dense("assays", "modeldata/hepatic_injury_qsar", KUHN,
        "class ~ .", "multinomial", depth=1 / 10),
    "nafld": Dense("interactions", "survival/nafld1", "Allen et al. (2018)",
        "futime status ~ age male weight height bmi", "cox", depth=1 / 10, degree=2, every=4),
    "gbsg": Dense("interactions", "survival/gbsg", "Royston and Altman (2013)",
        "rfstime status ~ . -pid", "cox", depth=1 / 10, degree=2),
    "meats-all": Dense("spectra", "modeldata/meats", "Tecator",
        "water fat protein ~ .", "responses", depth=1 / 20),
    "STAR": Sparse("nested factors", "mlmRev/star", "Tennessee's Project STAR",
        "read math ~ factor:sch factor:tch gr cltype ses sx eth", "responses", depth=1 / 20),
}
# fmt: on
