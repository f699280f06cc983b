! Annotations from Fortran, before the first parallel region and inside tasks.
program annotated
  use parspan
  implicit none
  character(len=20) :: padded = "load"
  integer :: i

  call parspan_begin(padded)
  call burn(0.08)
  call parspan_end("load")
  !$omp parallel
  !$omp single
  call parspan_begin("tasks")
  do i = 1, 4
    !$omp task
    call burn(0.03)
    !$omp end task
  end do
  call parspan_end("tasks")
  !$omp end single
  !$omp end parallel

contains

  subroutine burn(seconds)
    real, intent(in) :: seconds
    real :: start, now
    call cpu_time(start)
    do
      call cpu_time(now)
      if (now - start >= seconds) exit
    end do
  end subroutine
end program
