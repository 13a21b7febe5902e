"""The genetic algorithm: pygad with vectorised operators, on genes in [0, 1].

A generation has 3n candidates, where n is twice the number of genes and at least 16. The best n, the elites, survive.
Each of the others is replaced by a child:

    child = base + F (leader - base + first - second)        F is uniform from 0.5 to 1

`base` and `first` are drawn from the best n, `second` from the best 2n and `leader` from the best n / 4. A gene stays
that of `base` with probability 0.1, and gains normal noise of spread 0.2 with probability 0.01. It is then reflected
into [0, 1].

Vidyarthi & Jain (2023) calibrate by a genetic algorithm too, but these operators are our own. Moving along a difference
comes from differential evolution (Storn & Price 1997), where a child competes only with the candidate that it replaces.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pygad

ELITES_PER_GENE = 2
CROSSOVER_RATE = 0.9
MUTATION_RATE = 0.01
MUTATION_SPREAD = 0.2
CONVERGED = 1e-5
"""A run ends once its elites' losses agree to this relative tolerance."""


@dataclass(frozen=True, eq=False)
class Evolution:
    """One run: every candidate that was scored, and the best loss so far after each generation."""

    genes: np.ndarray
    losses: np.ndarray
    history: np.ndarray

    @property
    def best(self) -> np.ndarray:
        return self.genes[self.losses.argmin()]


class _InBatches(pygad.GA):
    """pygad's algorithm without its checking and sorting of candidates in Python, which cost as much as the model does."""

    def cal_pop_fitness(self) -> np.ndarray:
        if self.last_generation_elitism_indices is None:
            return self.fitness_func(self, self.population, None)
        of_elites = self.previous_generation_fitness[self.last_generation_elitism_indices]
        return np.concatenate([of_elites, self.fitness_func(self, self.population[len(of_elites) :], None)])

    def best_solution(self, pop_fitness: np.ndarray) -> tuple[np.ndarray, float, int]:
        best = int(pop_fitness.argmax())
        return self.population[best].copy(), pop_fitness[best], best

    def steady_state_selection(self, fitness: np.ndarray, num_parents: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = fitness.argsort(kind="stable")[::-1][:num_parents]  # of equals, pygad takes the later first
        return self.population[chosen], chosen


def _fittest(fitness: np.ndarray, count: int, ga: pygad.GA) -> tuple[np.ndarray, np.ndarray]:
    chosen = (-fitness).argsort(kind="stable")[:count]
    return ga.population[chosen], chosen


def _difference_crossover(parents: np.ndarray, shape: tuple[int, int], ga: pygad.GA) -> np.ndarray:
    """Move an elite towards a parent, and along the difference between two other candidates."""
    random, count = ga.numpy_random_generator, shape[0]
    ranked = ga.population[(-ga.last_generation_fitness).argsort(kind="stable")]
    # One draw of all four, since each call costs as much as its arithmetic. The parents lead `ranked`.
    elites = ga.keep_elitism
    pools = np.array([elites, elites, 2 * elites, len(parents)]).repeat(count)
    base, first, second, leader = ranked.take(random.randint(pools).reshape(4, count), axis=0)
    moved = base + random.uniform(0.5, 1.0, (count, 1)) * (leader - base + first - second)
    return np.where(random.random_sample(shape) < CROSSOVER_RATE, moved, base)


def _rare_mutation(offspring: np.ndarray, ga: pygad.GA) -> np.ndarray:
    random = ga.numpy_random_generator
    mutated = random.random_sample(offspring.shape) < MUTATION_RATE
    offspring = offspring + mutated * random.normal(0, MUTATION_SPREAD, offspring.shape)
    # pygad does not bound custom operators. Reflecting, unlike clipping, piles no one onto a bound.
    return np.abs(1 - np.fmod(np.abs(1 - offspring), 2))


def evolve(
    loss: Callable[[np.ndarray], np.ndarray], genes: int, generations: int, seed: int, corners: bool = False
) -> Evolution:
    """Minimise `loss`, which scores a whole generation, (candidates, genes), in one call.

    With `corners` the first generation crowds towards the bounds, where some basins' optima hide.
    """
    elites = ELITES_PER_GENE * max(genes, 8)
    evenness = 0.3 if corners else 1.0
    seen: list[tuple[np.ndarray, np.ndarray]] = []

    def fitness(ga: pygad.GA, candidates: np.ndarray, indices: None) -> np.ndarray:
        seen.append((np.array(candidates), loss(candidates)))
        return -seen[-1][1]

    def stop_when_converged(ga: pygad.GA) -> str | None:
        elite = np.sort(ga.last_generation_fitness)[-elites:]
        return "stop" if elite[-1] - elite[0] <= CONVERGED * abs(elite[-1]) else None

    logger = logging.Logger(__name__)  # unregistered, so that pygad leaves the user's logging alone
    logger.addHandler(logging.NullHandler())
    _InBatches(
        num_generations=generations,
        initial_population=np.random.default_rng(seed).beta(evenness, evenness, (3 * elites, genes)),
        fitness_func=fitness,
        num_parents_mating=elites // 4,
        keep_elitism=elites,
        parent_selection_type=_fittest,
        crossover_type=_difference_crossover,
        mutation_type=_rare_mutation,
        on_generation=stop_when_converged,
        random_seed=seed,
        suppress_warnings=True,
        logger=logger,
    ).run()
    candidates, losses = zip(*seen, strict=True)
    history = np.minimum.accumulate([batch.min() for batch in losses])
    return Evolution(np.concatenate(candidates), np.concatenate(losses), history)
