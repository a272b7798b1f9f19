// inlined_lines() through libdw.
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include "kernels/emulator/source_lines.h"
#include "tensor/support/files.h"

namespace fovea::kernels::emulator {
namespace {

int no_separate_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                           Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/,
                           GElf_Word /*checksum*/, char** /*found*/) {
  return -1;  // libdw's own search may ask a server.
}

Dwfl* this_process() {
  static const Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf,
                                        .find_debuginfo = no_separate_debug_file};
  static Dwfl* const process = [] {
    Dwfl* session = dwfl_begin(&callbacks);
    dwfl_linux_proc_report(session, getpid());
    dwfl_report_end(session, nullptr, nullptr);
    return session;
  }();
  return process;
}

SourceLine line_in(Dwarf_Die* unit, const char* file, int line) {
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  if (file == nullptr) return {};
  return {(Path(folder != nullptr ? folder : "") / file).lexically_normal(), line};
}

SourceLine call_site_of(Dwarf_Die* inlined, Dwarf_Die* unit) {
  const auto number = [&](int name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(inlined, name, &attribute), &value);
    return value;
  };
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  return line_in(unit, dwarf_filesrc(files, number(DW_AT_call_file), nullptr, nullptr),
                 static_cast<int>(number(DW_AT_call_line)));
}

/// Adds the calls that were inlined at the address, outermost first.
void add_inlined_calls(Dwarf_Die* scope, Dwarf_Die* unit, Dwarf_Addr address,
                       std::vector<SourceLine>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(scope, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    const bool is_here = dwarf_haspc(&child, address) == 1;
    if (is_here && dwarf_tag(&child) == DW_TAG_inlined_subroutine)
      calls.push_back(call_site_of(&child, unit));
    if (is_here || dwarf_tag(&child) == DW_TAG_namespace)
      add_inlined_calls(&child, unit, address, calls);
  }
}

}  // namespace

bool knows_source_lines() { return true; }

std::string symbol_name(const void* function) {
  const auto address = reinterpret_cast<uintptr_t>(function);
  const char* name = dwfl_module_addrname(dwfl_addrmodule(this_process(), address), address);
  return name != nullptr ? name : "";
}

std::vector<SourceLine> inlined_lines(const void* return_address) {
  const Dwarf_Addr call = reinterpret_cast<uintptr_t>(return_address) - 1;
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_addrdie(this_process(), call, &bias);
  Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, call - bias) : nullptr;
  int number = 0;
  if (row == nullptr || dwarf_lineno(row, &number) != 0) return {};

  std::vector<SourceLine> lines;
  add_inlined_calls(unit, unit, call - bias, lines);
  lines.push_back(line_in(unit, dwarf_linesrc(row, nullptr, nullptr), number));
  return {lines.rbegin(), lines.rend()};
}

}  // namespace fovea::kernels::emulator
