# shellcheck shell=bash
# Sourced by the other scripts. Installs the programs that they need and this machine lacks:
# from Debian's packages when run as root, and from conda-forge when micromamba is there.
# Whatever it cannot install, the tests skip and name, except in CI, where they fail.

tools=${SLUICE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice/tools}
export PATH=$PATH:/usr/sbin:$tools/bin

# from_debian PACKAGE...
from_debian() {
	local missing=() package
	command -v apt-get >/dev/null || return 0
	for package; do
		dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	if [ "$(id -u)" -ne 0 ]; then
		echo "Not installed, and only root can: apt-get install ${missing[*]}" >&2
		return 0
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_environment NAME PROGRAM PACKAGE... makes $tools/NAME, unless it has PROGRAM.
conda_environment() {
	local prefix=$tools/$1 program=$2
	shift 2
	[ ! -x "$prefix/bin/$program" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "Not installed, and micromamba is not there to get it from conda-forge: $*" >&2
		return 0
	fi
	micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
}

# from_conda PROGRAM PACKAGE puts PROGRAM on the PATH.
from_conda() {
	! command -v "$1" >/dev/null || return 0
	conda_environment "$1" "$1" "$2"
	if [ -x "$tools/$1/bin/$1" ]; then
		mkdir -p "$tools/bin"
		ln -sf "$tools/$1/bin/$1" "$tools/bin/$1"
	fi
}

install_servers() {
	from_debian postgresql pgbouncer mariadb-server sqlite3 openssh-server python3-pyftpdlib python3-openssl time
	from_conda duckdb duckdb-cli
	from_conda minio minio-server
	from_conda temporal temporalio-cli
	# MySQL stays off the PATH, where its programs would clash with MariaDB's.
	if [ -z "${SLUICE_MYSQLD:-}" ]; then
		conda_environment mysql mysqld 'mysql-server=8.4' 'mysql-client=8.4'
		[ ! -x "$tools/mysql/bin/mysqld" ] || export SLUICE_MYSQLD=$tools/mysql/bin/mysqld
	fi
}
