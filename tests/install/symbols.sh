# shellcheck shell=bash
# Compares what libraries export with what Clang finds declared in the public headers.

# Prints "needed NAME" for each function that a header declares and leaves to a library, and
# "declared NAME" for every function, variable and class. The names are mangled, except for classes.
# shellcheck disable=SC2016  # These are jq's variables.
readonly LIST_DECLARATIONS='
  def has_body: .isImplicit or .pure or .explicitlyDefaulted or .explicitlyDeleted
    or any(.inner[]?; .kind == "CompoundStmt" or .kind == "CXXTryStmt");
  def visit($scope):
    if .kind == "NamespaceDecl" then ($scope + .name + "::") as $in | .inner[]? | visit($in)
    elif .kind == "CXXRecordDecl" then
      select(.completeDefinition and .name) | ($scope + .name) as $class
      | "declared \($class)", (.inner[]? | visit($class + "::"))
    elif .mangledName == null then empty
    elif .kind == "VarDecl" then
      "declared \(.mangledName)", (select(.init == null) | "needed \(.mangledName)")
    else "declared \(.mangledName)", "\(if has_body then "inline" else "needed" end) \(.mangledName)"
    end;
  select(.kind == "NamespaceDecl") | visit("")'

# check_symbols INCLUDE_DIRECTORY HEADER_DEPTH LIBRARY...: the headers are those to that depth.
check_symbols() {
  local include=$1 depth=$2 library
  shift 2
  find "$include/synod" -maxdepth "$depth" -name '*.h' -printf '#include <synod/%P>\n' |
    clang++-19 -std=c++20 -I "$include" -fsyntax-only -Xclang -ast-dump=json \
      -Xclang -ast-dump-filter=synod -x c++ - | jq -r "$LIST_DECLARATIONS" | c++filt >declarations
  names() { sed -n "s/^$1 //p" declarations | sort -u; }

  : >exported
  : >archived
  for library in "$@"; do
    if [[ $library == *.a ]]; then
      readelf -sW "$library" | awk '$5 == "GLOBAL" && $6 == "DEFAULT" && $7 != "UND" { print $8 }' |
        c++filt >>archived
    else
      nm -DCj --defined-only "$library" >>exported
    fi
  done
  sed -Ei 's/^(typeinfo|typeinfo name|vtable) for |^non-virtual thunk to //' exported

  names needed | grep -F 'synod::PNode::Start(' >/dev/null || fail "the headers were not understood"
  comm -23 <(sort -u exported) <(names declared) |
    refuse "those are exported, and no public header declares them" .
  comm -23 <(names needed) <(sort -u exported archived <(names inline)) |
    refuse "public headers declare those, and no library exports them" .
  echo "$(sort -u exported | wc -l) names are exported"
}
