"""What `hardpan.config.hydra` relies on inside Hydra. After an upgrade, a failure here names what has changed."""

import ast
import inspect
import pkgutil

import hydra
import pytest

from hardpan.config.files import PACKAGE_DIR

# Each internal with the leading parameters that it is called with. The test does not import the file that uses them,
# since that import is the first thing that a change would break.
INTERNALS = {
    "_internal.callbacks:Callbacks": "config",
    "_internal.config_loader_impl:ConfigLoaderImpl": "config_search_path",
    "_internal.config_loader_impl:ConfigLoaderImpl.load_configuration": "self config_name overrides run_mode",
    "_internal.config_loader_impl:ConfigLoaderImpl.load_sweep_config": "self master_config sweep_overrides",
    "_internal.config_repository:ConfigRepository": "config_search_path",
    "_internal.config_repository:ConfigRepository.get_sources": "self",
    "_internal.config_repository:ConfigRepository.load_config": "self config_path",
    "_internal.config_repository:CachingConfigRepository": "delegate",
    "_internal.config_repository:CachingConfigRepository.group_exists": "self config_path",
    "_internal.config_repository:CachingConfigRepository.get_group_options": "self group_name",
    "_internal.config_repository:CachingConfigRepository.load_config": "self config_path",
    "_internal.defaults_list:create_defaults_list": "repo config_name overrides_list prepend_hydra skip_missing",
    "_internal.hydra:Hydra": "task_name config_loader",
    "_internal.hydra:Hydra.hydra_help": "self config_name args_parser args",
    "_internal.hydra:Hydra.shell_completion": "self config_name overrides",
    "_internal.hydra:Hydra.show_info": "self info config_name overrides",
    "_internal.hydra:Hydra.show_cfg": "self config_name overrides cfg_type package",
    "_internal.utils:create_config_search_path": "search_path_dir",
    "_internal.utils:get_args_parser": "",
    "version:getbase": "",
    "version:setbase": "ver",
}
FIELDS = {
    "_internal.defaults_list:DefaultsList": "defaults overrides",
    "_internal.defaults_list:Overrides": "known_choices override_choices",
}
FLAGS = "overrides help hydra_help cfg resolve package multirun shell_completion config_name experimental_rerun info"


def changed(name):
    return f"hydra.{name} has changed in Hydra {hydra.__version__}. Adapt src/hardpan/config/hydra.py."


def internal(name):
    try:
        return pkgutil.resolve_name(f"hydra.{name}")
    except (ImportError, AttributeError):
        pytest.fail(changed(name))


@pytest.mark.parametrize("name", INTERNALS)
def test_an_internal_takes_the_arguments_that_it_is_given(name):
    parameters, given = inspect.signature(internal(name)).parameters, INTERNALS[name].split()
    required = [parameter.name for parameter in parameters.values() if parameter.default is parameter.empty]
    assert (list(parameters)[: len(given)], required[len(given) :]) == (given, []), changed(name)


@pytest.mark.parametrize("name", FIELDS)
def test_an_internal_has_the_fields_that_are_read(name):
    assert set(FIELDS[name].split()) <= set(inspect.get_annotations(internal(name))), changed(name)


def test_hydras_parser_has_the_flags_that_are_read():
    name = "_internal.utils:get_args_parser"
    assert set(FLAGS.split()) <= set(vars(internal(name)().parse_args([]))), changed(name)


def test_every_internal_that_is_imported_is_watched():
    tree = ast.parse((PACKAGE_DIR / "config/hydra.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and "._internal" in node.module]
    imported = {f"{node.module.removeprefix('hydra.')}:{alias.name}" for node in imports for alias in node.names}
    assert imported == {name for name in INTERNALS if name.startswith("_") and "." not in name.partition(":")[2]}
