"""Solves a cvxpy program so that it can be cancelled, which `Problem.solve` does not allow."""

from typing import Any

from querypick.strategies.run import Run


def solve_program(problem: Any, run: Run, **tolerances: float) -> None:
    """Gives the problem's variables their values. Clarabel looks for a cancel after each iteration."""
    import clarabel
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
    from scipy import sparse

    options = {"max_iter": 60, "max_threads": 1, "accept_unknown": True, **tolerances}
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts=options)
    run.check()
    quadratic = sparse.triu(data.get("P", sparse.csc_array((data["c"].size,) * 2)), format="csc")
    cones, settings = dims_to_solver_cones(data["dims"]), chain.solver.parse_solver_opts(False, options)
    solver = clarabel.DefaultSolver(quadratic, data["c"], data["A"], data["b"], cones, settings)
    solver.set_termination_callback(lambda _: run.cancelled)
    solution = solver.solve()
    run.check()
    problem.unpack_results(solution, chain, inverse)
