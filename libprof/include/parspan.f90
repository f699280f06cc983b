! Names a stretch of a Fortran program for parspan, as parspan.h does for C.
! Compile this file with the program; there is no library to link.
!
!   use parspan
!   call parspan_begin("load");  ...  call parspan_end("load")
!
! SPDX-License-Identifier: MIT
module parspan
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: parspan_begin, parspan_end

  interface
    type(c_ptr) function dlopen(path, flags) bind(c)
      import :: c_ptr, c_char, c_int
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: flags
    end function
    type(c_funptr) function dlsym(handle, symbol) bind(c)
      import :: c_ptr, c_funptr, c_char
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: symbol(*)
    end function
  end interface

  abstract interface
    subroutine annotation(begins, name, length) bind(c)
      import :: c_int, c_char, c_size_t
      integer(c_int), value :: begins
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

  ! Threads that race to set this all set it alike.
  logical, volatile, save :: is_unprofiled = .false.
  type(c_funptr), volatile, save :: known_hook = c_null_funptr

contains

  ! The runtime loads the tools of OMP_TOOL_LIBRARIES only at its own first use.
  ! Without one the handle is null, which stands for all that is loaded.
  recursive type(c_ptr) function load_tool() result(handle)
    integer(c_int), parameter :: rtld_lazy = 1
    character(len=8192) :: list
    integer :: at, first, last
    handle = c_null_ptr
    call get_environment_variable("OMP_TOOL_LIBRARIES", list)
    at = index(list, "libparspan-ompt.so")
    if (at == 0) return
    first = index(list(:at), ":", back=.true.) + 1
    last = at + index(trim(list(at:))//":", ":") - 2
    handle = dlopen(list(first:last)//c_null_char, rtld_lazy)
  end function

  recursive subroutine annotate(begins, name)
    integer(c_int), intent(in) :: begins
    character(len=*), intent(in) :: name
    type(c_funptr) :: found
    procedure(annotation), pointer :: hook
    found = known_hook
    if (.not. c_associated(found)) then
      found = dlsym(load_tool(), "parspan_annotate_1"//c_null_char)
      known_hook = found
      is_unprofiled = .not. c_associated(found)
      if (.not. c_associated(found)) return
    end if
    call c_f_procpointer(found, hook)
    call hook(begins, name, len_trim(name, c_size_t))
  end subroutine

  recursive subroutine parspan_begin(name)
    character(len=*), intent(in) :: name
    if (.not. is_unprofiled) call annotate(1_c_int, name)
  end subroutine

  recursive subroutine parspan_end(name)
    character(len=*), intent(in) :: name
    if (.not. is_unprofiled) call annotate(0_c_int, name)
  end subroutine
end module
