"""What asv tracks."""

import fastgd

from . import duels, matrix, peers, startup
from .contests import CONTESTS, contest
from .races import DTYPES, SHAPES, Race, steam_runners
from .timing import seconds


def unit(name):
    def label(function):
        function.unit = name
        return function

    return label


class SetRate:
    """Whole fits with the same epochs on both sides."""

    params = (["sgd", "minibatch", "batch", "normal"], list(SHAPES), DTYPES)
    param_names = ("solver", "shape", "dtype")
    loss = "squared"
    rounds = 1
    repeat = (2, 5, 3.0)

    def setup(self, *case):
        self.runners = Race(*case, loss=self.loss).runners()
        self.model = self.runners["fastgd"]()

    def time_fit(self, *case):
        self.runners["fastgd"]()

    def peakmem_fit(self, *case):
        self.runners["fastgd"]()

    @unit("objective")
    def track_loss(self, *case):
        return self.model.objective

    @unit("times faster")
    def track_ratio_to_numpy(self, *case):
        return self._ratio("NumPy")

    @unit("times faster")
    def track_ratio_to_scikit_learn(self, solver, *case):
        """scikit-learn has no batch or mini-batch descent, so those give no figure."""
        peer = {"sgd": "scikit-learn", "normal": "Ridge"}.get(solver)
        return self._ratio(peer) if peer else float("nan")

    def _ratio(self, peer):
        return seconds(self.runners[peer], 0.3) / seconds(self.runners["fastgd"], 0.3)


class SetRateLogistic(SetRate):
    params = (["sgd", "batch"], ["2888x38", "1Mx38", "50kx1000"], DTYPES)
    loss = "logistic"


class TimeToAccuracy:
    """Default fits, against the fastest peer at the loosest setting that is as accurate."""

    params = ([*CONTESTS, *matrix.OPTIMA],)
    param_names = ("problem",)
    rounds = 1
    repeat = (2, 5, 3.0)

    def setup(self, name):
        try:
            self.X, self.y, self.keywords, _, self.tol = contest(name)
        except FileNotFoundError as error:
            raise NotImplementedError("the table is not here") from error

    def time_fit(self, name):
        return fastgd.fit(self.X, self.y, tol=self.tol, **self.keywords)

    @unit("excess over the minimum")
    def track_accuracy(self, name):
        model = self.time_fit(name)
        return peers.excess(name, model.coef, model.intercept)

    @unit("times faster")
    def track_ratio_to_fastest_peer(self, name):
        return peers.fastest(name)[1] / seconds(lambda: self.time_fit(name))


class Steam:
    """Each descent to 1e-6, against SGDRegressor's defaults, which stop short."""

    params = (["batch", "minibatch", "sgd"],)
    param_names = ("solver",)

    def setup(self, solver):
        try:
            self.runners = steam_runners(solver)
        except FileNotFoundError as error:
            raise NotImplementedError("the table is not here") from error
        self.model = self.runners["fastgd"]()

    def time_fit(self, solver):
        self.runners["fastgd"]()

    @unit("excess over the minimum")
    def track_accuracy(self, solver):
        return 2 * self.model.objective / 0.10732587922398 - 1

    @unit("times faster")
    def track_ratio_to_scikit_learn(self, solver):
        return seconds(self.runners["scikit-learn"]) / seconds(self.runners["fastgd"])


class Duel:
    """Features and interfaces, each against one rival."""

    params = ([*duels.DUELS, *matrix.RACES],)
    param_names = ("race",)
    rounds = 1
    repeat = (2, 5, 3.0)

    def setup(self, name):
        try:
            self.runners = matrix.runners(name) if name in matrix.RACES else duels.DUELS[name][0]()
        except ImportError as error:
            raise NotImplementedError("the rival is not installed") from error
        self.runners["fastgd"]()

    def time_fit(self, name):
        self.runners["fastgd"]()

    @unit("times faster")
    def track_ratio(self, name):
        return seconds(self.runners["peer"]) / seconds(self.runners["fastgd"])


class NewProcess:
    params = (list(startup.SCRIPTS),)
    param_names = ("fit",)

    def setup_cache(self):
        return {fit: startup.times(fit) for fit in startup.SCRIPTS}

    @unit("seconds")
    def track_first_ever(self, times, fit):
        return times[fit][0]

    @unit("share of scikit-learn's time")
    def track_later(self, times, fit):
        return times[fit][1] / times[fit][2]
