// Sets inline assembly aside, so that one class of a file can run although another has some. Each statement becomes a
// call of a function that is defined nowhere, and whose name the linker gives if the vertex can reach it.
#pragma once

namespace quartile {

// Whether the text of an `asm` has no instruction, and so only orders memory.
constexpr bool is_empty_assembly(const char *text) {
  while (*text == '"' || *text == ' ')
    ++text;
  return *text == ':' || *text == 0;
}

} // namespace quartile

#define QUARTILE_QUOTED(text) #text
#define QUARTILE_CALL_AT(line, text)                                              \
  [] {                                                                            \
    if constexpr (!quartile::is_empty_assembly(text)) {                           \
      void assembly_##line() __asm("inline assembly at " __FILE__ ":" QUARTILE_QUOTED(line)); \
      assembly_##line();                                                          \
    }                                                                             \
  }()
#define QUARTILE_CALL(line, text) QUARTILE_CALL_AT(line, text)

// Before a bracket this is a macro. Before `volatile` it is a number, which the comma of that macro then discards.
constexpr int QUARTILE_ASSEMBLY = 0;
#define QUARTILE_ASSEMBLY(...) QUARTILE_CALL(__LINE__, #__VA_ARGS__)
#define asm QUARTILE_ASSEMBLY
#define __asm__ QUARTILE_ASSEMBLY
#define volatile(...) , QUARTILE_CALL(__LINE__, #__VA_ARGS__)
#define __volatile__ volatile
